import pLimit from 'p-limit';
import { FLUX_LABEL, toListed, type Listed } from '../../helm/contents.js';
import type { ManifestObject } from '../../helm/manifest.js';
import { describeObject, groupKind, groupOf, type ObjectRef } from '../../helm/object.js';
import { isAdoptedBy, ownerOf, type Owner, type Standing } from '../../helm/ownership.js';
import { tryApply, type Trial } from '../../cluster/dry-runs.js';
import { CONCURRENCY, isLive, type Live, type Lookup } from '../../cluster/objects.js';
import type { Owners } from '../../cluster/owners.js';
import { visibleOwners } from './context.js';
import { otherManagerOf } from '../../policy/adoption.js';
import { leftoverFields } from '../../validators/leftover-fields.js';
import { leftoverKeys } from '../../validators/leftover-keys.js';
import { isTheft } from '../../validators/object-takeover.js';
import type { Input } from './manifest-input.js';

/** One object of a manifest, as it stands in the cluster. */
export interface CheckedObject extends Pick<Trial, 'immutable' | 'conflicts'> {
  ref: ObjectRef;
  status: Standing | 'absent';
  owner?: Owner;
  live?: Live;
  /** It exists, but the release is not installed with it yet. */
  incoming?: boolean;
  /** The cluster does not serve its kind in this version, and no CRD could add that. */
  unserved?: boolean;
  /** Its kind needs a CRD that is not installed. */
  awaitsDefinition?: boolean;
  leftovers: string[];
  notes: string[];
  /** Why it could not be fully checked. */
  unchecked?: string;
}

type Entry = Lookup<Listed & { wanted: ManifestObject }>;

/** What is known of an object before it is compared with the release. */
function baseOf({ ref, error, resource }: Entry): CheckedObject {
  // A CRD's group has a dot.
  const unserved = resource
    ? resource.apiVersion !== ref.apiVersion
    : !error && !groupOf(ref.apiVersion).includes('.');
  const base = {
    ref,
    unserved: unserved || undefined,
    immutable: [],
    conflicts: [],
    leftovers: [],
    notes: [],
  };
  if (!error) return { ...base, status: 'absent', awaitsDefinition: (!resource && !unserved) || undefined };
  return {
    ...base,
    status: 'unknown',
    unchecked: error.status === 403 ? 'you may not read it' : error.message,
  };
}

async function checkLive(
  lookup: Entry & Live,
  standing: Standing,
  owners: Owners,
  { cluster, release }: Input,
): Promise<CheckedObject> {
  const { ref, entry, object } = lookup;
  const { metadata } = object;
  const own = standing === 'own';
  const incoming = !own || (await owners.holds(release, ref)) !== 'owned';
  // The adopt command replaces the field managers, and so does the webhook for an adopted object.
  const handedOver =
    !own || (incoming && isAdoptedBy(metadata, release) && cluster.configurations?.length !== 0);
  const { forbidden, ...trial } = await tryApply(cluster.kube, lookup, entry.wanted, handedOver);
  const manager = own ? undefined : otherManagerOf(metadata);
  const keys = (): string[] => leftoverKeys(entry, object).map((key) => `key ${key}`);
  return {
    ...baseOf(lookup),
    ...trial,
    status: isTheft(metadata, standing, release) ? 'owned' : standing,
    owner: ownerOf(metadata),
    live: lookup,
    incoming,
    leftovers: incoming ? [...keys(), ...leftoverFields(object, entry.wanted)] : [],
    notes: manager ? [`it is managed by ${manager}`] : [],
    unchecked: forbidden ? 'a dry run of its update was forbidden' : undefined,
  };
}

/** Looks at every object of the input by the webhook's own rules, and changes nothing. */
export async function checkObjects(input: Input): Promise<CheckedObject[]> {
  const { cluster, release, objects } = input;
  let narrowed = false;
  const owners = visibleOwners(cluster, () => (narrowed = true));

  const look = async (lookup: Entry): Promise<CheckedObject> => {
    if (!isLive(lookup)) return baseOf(lookup);
    const { metadata } = lookup.object;
    const standing = await owners.standing(lookup.ref, metadata, release);
    // Flux may keep the owner's records in a namespace that this caller cannot see.
    if (standing === 'unknown' || (standing === 'orphaned' && narrowed && metadata.labels?.[FLUX_LABEL])) {
      const unchecked = "you may not read its owner's records";
      return { ...baseOf(lookup), status: 'unknown', owner: ownerOf(metadata), unchecked };
    }
    return checkLive(lookup, standing, owners, input);
  };

  const entries = objects.map((wanted) => ({ ...toListed(wanted), wanted }));
  const lookups = await cluster.objects.lookup(entries, release.namespace, { whole: true });
  const distinct = new Map(
    lookups.map((lookup) => [`${groupKind(lookup.ref)} ${describeObject(lookup.ref)}`, lookup]),
  );
  return pLimit(CONCURRENCY).map([...distinct.values()], look);
}
