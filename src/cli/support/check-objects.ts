import pLimit from 'p-limit';
import { FLUX_LABEL, lists, toListed, type Listed } from '../../helm/contents.js';
import type { ManifestObject } from '../../helm/manifest.js';
import { describeObject, groupKind, groupOf, isMapping, type ObjectRef } from '../../helm/object.js';
import { isAdoptedBy, ownerOf, type Owner, type Standing } from '../../helm/ownership.js';
import { hasStatus, ignoring } from '../../kube/client.js';
import { resourceName } from '../../kube/discovery.js';
import { isPathSegment } from '../../kube/paths.js';
import { tryApply, tryCreate, type Trial } from '../../cluster/dry-runs.js';
import { CONCURRENCY, isLive, type Live, type Lookup } from '../../cluster/objects.js';
import type { Owners } from '../../cluster/owners.js';
import { visibleOwners, type CliContext } from './context.js';
import { adviceToGrant, isAdoptable } from '../../policy/adoptable.js';
import { otherManagerOf } from '../../policy/adoption.js';
import { handFieldsToHelm } from '../../mutators/field-managers.js';
import { changedFields, leftoverFields, prunedFields } from '../../validators/leftover-fields.js';
import { leftoverKeys } from '../../validators/leftover-keys.js';
import { isTheft } from '../../validators/object-takeover.js';
import type { Input } from './manifest-input.js';
import type { Planned } from './read-plan.js';

/** One object of a manifest, as it stands in the cluster. */
export interface CheckedObject extends Pick<Trial, 'immutable' | 'conflicts' | 'invalid'> {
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
  /** Helm takes it as it is, with no adoption. */
  taken?: boolean;
  /** Keys and fields of an incoming object that the chart lacks. */
  leftovers: string[];
  /** The leftovers that Helm removes. The others stay. */
  removed: string[];
  /** Fields of an incoming object that Helm adds or changes. */
  changed: string[];
  notes: string[];
  /** Why it could not be fully checked. */
  unchecked?: string;
}

/** The command that the objects are checked for. Without one, they are checked for any Helm. */
type Command = Planned & { enforcing: () => Promise<boolean> };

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
    invalid: [],
    leftovers: [],
    removed: [],
    changed: [],
    notes: [],
  };
  if (!error) return { ...base, status: 'absent', awaitsDefinition: (!resource && !unserved) || undefined };
  return {
    ...base,
    status: 'unknown',
    unchecked: error.status === 403 ? 'you may not read it' : error.message,
  };
}

/** What of a dry run stops this command. */
function obstaclesIn(trial: Trial, command?: Command): Pick<Trial, 'immutable' | 'conflicts' | 'invalid'> {
  const { serverSide, forcesConflicts = false, migratesFields = true } = command ?? {};
  const conflicts = trial.conflicts.filter(({ manager }) => manager !== 'helm' || !migratesFields);
  return {
    immutable: trial.immutable,
    conflicts: serverSide === false || forcesConflicts ? [] : conflicts,
    invalid: serverSide && trial.untyped.length ? trial.untyped : trial.invalid,
  };
}

/** An upgrade does not ask whose an object is if the manifest before it listed the object too. */
async function isTaken(ref: ObjectRef, status: Standing, command?: Command): Promise<boolean> {
  if (!command || status === 'own' || !(command.takesOwnership || lists(command.current, ref))) return false;
  return status !== 'owned' || !(await command.enforcing());
}

/** What becomes of an incoming object's fields. `prunes` says that Helm applies with the former applier's. */
function effectsOn(
  { ref, entry, object }: Entry & Live,
  { result }: Trial,
  prunes: boolean,
): Pick<CheckedObject, 'leftovers' | 'removed' | 'changed'> {
  const fields = leftoverFields(object, entry.wanted);
  const [helm] = handFieldsToHelm(ref.apiVersion, object.metadata.managedFields);
  const pruned = prunes ? prunedFields(object, entry.wanted, helm?.fieldsV1 ?? {}) : [];
  return {
    leftovers: [...leftoverKeys(entry, object).map((key) => `key ${key}`), ...fields],
    removed: fields.filter((field) => pruned.includes(field)),
    changed: result ? changedFields(object, result) : [],
  };
}

/** Where the release's namespace adopts by policy, says why that will not reach this object. */
async function beyondPolicy({ resource }: Live, { policies }: CliContext, release: Owner): Promise<string[]> {
  if (!policies.loaded || isAdoptable(policies.settings, resource)) return [];
  const policy = await policies.of(release.namespace).catch(ignoring(403));
  const adopts = policy !== undefined && policy.adopt !== 'never';
  return adopts ? [`policy cannot adopt it: ${adviceToGrant(resource, resourceName(resource))}`] : [];
}

async function checkLive(
  lookup: Entry & Live,
  standing: Standing,
  owners: Owners,
  { cluster, release }: Input,
  command?: Command,
): Promise<CheckedObject> {
  const { ref, entry, object } = lookup;
  const { metadata } = object;
  const own = standing === 'own';
  const status = isTheft(metadata, standing, release) ? 'owned' : standing;
  const incoming = !own || (await owners.holds(release, ref)) !== 'owned';
  const taken = await isTaken(ref, status, command);
  // The adopt command replaces the field managers, and so does the webhook for an adopted object.
  const handedOver = own
    ? incoming && isAdoptedBy(metadata, release) && cluster.configurations?.length !== 0
    : !taken;
  const trial = await tryApply(cluster.kube, lookup, entry.wanted, handedOver);
  const manager = own ? undefined : otherManagerOf(metadata);
  return {
    ...baseOf(lookup),
    ...obstaclesIn(trial, command),
    ...(incoming && effectsOn(lookup, trial, handedOver && command?.serverSide === true)),
    status,
    owner: ownerOf(metadata),
    live: lookup,
    incoming,
    taken: taken || undefined,
    notes: manager
      ? [`it is managed by ${manager}`]
      : own
        ? []
        : await beyondPolicy(lookup, cluster, release),
    unchecked: trial.forbidden ? 'a dry run of its update was forbidden' : undefined,
  };
}

async function checkAbsent(lookup: Entry, { cluster }: Input, command?: Command): Promise<CheckedObject> {
  const { ref, resource, entry } = lookup;
  const base = baseOf(lookup);
  if (!command || !resource || base.unserved || base.unchecked) return base;
  const target = { ref, resource };
  try {
    if (command.serverSide && isPathSegment(ref.name))
      return { ...base, ...obstaclesIn(await tryApply(cluster.kube, target, entry.wanted, true), command) };
    return { ...base, invalid: await tryCreate(cluster.kube, target, entry.wanted) };
  } catch (error) {
    // A slow webhook can outlast our deadline and still let Helm through.
    if (!hasStatus(error, 0)) throw error;
    return { ...base, notes: ['a dry run of its creation got no answer'] };
  }
}

/** Whether the manifest brings the CRD of this object, whose schema a dry run therefore cannot know. */
function isRedefined(ref: ObjectRef, objects: (ManifestObject & { spec?: unknown })[]): boolean {
  return objects.some(
    ({ kind, spec }) =>
      kind === 'CustomResourceDefinition' && isMapping(spec) && spec.group === groupOf(ref.apiVersion),
  );
}

/** Looks at every object of the input by the webhook's own rules, and changes nothing. */
export async function checkObjects(input: Input, command?: Command): Promise<CheckedObject[]> {
  const { cluster, release, objects } = input;
  let narrowed = false;
  const owners = visibleOwners(cluster, () => (narrowed = true));

  const look = async (lookup: Entry): Promise<CheckedObject> => {
    if (!isLive(lookup)) return checkAbsent(lookup, input, command);
    const { metadata } = lookup.object;
    const standing = await owners.standing(lookup.ref, metadata, release);
    // Flux may keep the owner's records in a namespace that this caller cannot see.
    if (standing === 'unknown' || (standing === 'orphaned' && narrowed && metadata.labels?.[FLUX_LABEL])) {
      const unchecked = "you may not read its owner's records";
      return { ...baseOf(lookup), status: 'unknown', owner: ownerOf(metadata), unchecked };
    }
    return checkLive(lookup, standing, owners, input, command);
  };

  const entries = objects.map((wanted) => ({ ...toListed(wanted), wanted }));
  const lookups = await cluster.objects.lookup(entries, release.namespace, { whole: true });
  const distinct = new Map(
    lookups.map((lookup) => [`${groupKind(lookup.ref)} ${describeObject(lookup.ref)}`, lookup]),
  );
  const checked = await pLimit(CONCURRENCY).map([...distinct.values()], look);
  return checked.map((object) =>
    object.invalid.length && isRedefined(object.ref, objects) ? { ...object, invalid: [] } : object,
  );
}
