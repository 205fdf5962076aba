import pLimit from 'p-limit';
import type { Conflict, Finding } from '../findings/finding.js';
import { lists, type Contents, type Listed } from '../helm/contents.js';
import { createdBy, type Metadata } from '../helm/object.js';
import { isAdoptedBy, isOwnedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { accessOf } from '../cluster/access.js';
import type { Cluster } from '../cluster/cluster.js';
import { resourceName, type Kind } from '../kube/discovery.js';
import { CONCURRENCY, isLive, type Live } from '../cluster/objects.js';
import { Owners } from '../cluster/owners.js';
import { markPatch } from '../mutators/adopt.js';
import { applierOf, fieldManagersPatch, dropOwnershipManagersPatch } from '../mutators/field-managers.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { unfinishedInstallStart } from '../lock/state.js';
import { toUnmarked, type Unmarked } from '../lock/unmarked.js';
import { isAdoptable } from '../policy/adoptable.js';
import { findChartReplaced } from '../cluster/chart-change.js';
import { REPLACE_WITH } from '../validators/chart-replaced.js';
import { leftoverKeys } from '../validators/leftover-keys.js';
import { isTheft } from '../validators/object-takeover.js';
import { failureOf, within } from './deadline.js';
import type { Context } from './context.js';
import type { Review } from './review.js';

/** What a pending revision's manifest would do to objects that already exist. */
export interface Inspection {
  findings: Finding[];
  contents?: Contents;
  /** Why the record, or a part of its manifest, could not be read. */
  unreadable?: string;
  /** Some objects existed before the release. */
  adopting?: true;
  /** Those of them that the server may not mark. */
  unmarked?: Unmarked;
  /** When an earlier, cancelled or failed first install began. */
  earlierInstallStart?: number;
  /** Once the revision is admitted: marks the objects that Helm takes, and hands it the fields of adopted ones. */
  prepare?: () => Promise<unknown>;
}

/** The share of a review's time that reading the manifest may take. The rest is kept for the lock. */
const INSPECTION_SHARE = 0.6;

/** The conflict in a release writing this object, unless policy declares the handover. */
export async function conflictOver(
  {
    ref,
    resource,
    object: { metadata },
  }: { ref: Live['ref']; resource: Kind; object: { metadata: Metadata } },
  claimant: Owner,
  owners: Owners,
  { adopter }: Cluster,
): Promise<Conflict | undefined> {
  const owner = ownerOf(metadata);
  if (!owner || !isTheft(metadata, await owners.standing(ref, metadata, claimant), claimant))
    return undefined;
  const adoption = await adopter.decide(ref, resource, metadata, owners);
  return sameOwner(adoption?.release, claimant) ? undefined : { object: ref, owner };
}

type Found = Live & { entry: Listed };

function isIncoming({ object: { metadata } }: Live, claimant: Owner): boolean {
  return !isOwnedBy(metadata, claimant) || isAdoptedBy(metadata, claimant);
}

async function leftovers(live: Found, { objects }: Cluster): Promise<Finding[]> {
  const whole = live.entry.keys && (await objects.read(live.resource, live.ref, true));
  const keys = whole ? leftoverKeys(live.entry, whole) : [];
  return keys.length ? [{ code: 'LeftoverKeys', object: live.ref, keys }] : [];
}

/** Whatever a first install finds existed before the release, unless an earlier attempt at it made that. */
async function findForeign(
  id: ReleaseId,
  { revision, status }: Revision,
  existing: Found[],
  claimant: Owner,
  { leases, records, policies }: Context,
): Promise<{ foreign: Found[]; earlierInstallStart?: number }> {
  const first = revision === 1 && status === 'pending-install' && existing.length > 0;
  const earlierInstallStart = first ? unfinishedInstallStart((await leases.read(id)).lock) : undefined;
  const predates = ({ entry, object }: Found): boolean =>
    first && !entry.kept && !(createdBy(object.metadata) >= (earlierInstallStart ?? Infinity));
  // An object that an earlier installation kept has no mark if the server may not patch it. Its age shows it.
  const installed = records.index.get(id)?.revisions.get(1)?.created ?? 0;
  const wasKept = ({ resource, object }: Found): boolean =>
    !isAdoptable(policies.settings, resource) && createdBy(object.metadata) < installed;
  const old = existing.filter(wasKept);
  const deployed = old.length ? await records.contents(id, records.index.lastDeployed(id)) : undefined;
  const kept = new Set(deployed ? old.filter(({ ref }) => !lists(deployed, ref)) : []);
  return {
    foreign: existing.filter((live) => isIncoming(live, claimant) || predates(live) || kept.has(live)),
    earlierInstallStart,
  };
}

async function inspectObjects(
  id: ReleaseId,
  record: Revision,
  contents: Contents,
  review: Review,
  cluster: Context,
  signal: AbortSignal,
): Promise<Inspection> {
  const { records, objects, policies } = cluster;
  const claimant = { namespace: contents.target, name: id.name };
  const access = accessOf(cluster.kube, review.user);
  const owners = new Owners(records);
  const limit = pLimit(CONCURRENCY);

  const existing = (await objects.lookup(contents.objects, contents.target, { signal })).filter(isLive);
  const { foreign, earlierInstallStart } = await findForeign(id, record, existing, claimant, cluster);
  // An object that the requester cannot read is none of their business. Helm will fail on it by itself.
  const readable = await limit.map(foreign, (live) => access('get', live.resource, live.ref));
  const visible = foreign.filter((_, index) => readable[index]);
  const found = await limit.map(visible, (live) => conflictOver(live, claimant, owners, cluster));
  const conflicts = found.filter((conflict) => conflict !== undefined);
  // The mutating webhook lets a rollback pass over the objects that have moved to another release.
  if (conflicts.length && !(record.status === 'pending-rollback' && policies.settings.adoption))
    return { findings: [{ code: 'OwnershipConflict', claimant, conflicts }] };

  const moved = new Set(visible.filter((_, index) => found[index]));
  const taken = visible.filter((live) => !moved.has(live));
  const deployed = taken.length ? await records.contents(id, records.index.lastDeployed(id)) : undefined;
  const fresh = taken.filter(
    ({ ref, object }) => !lists(deployed, ref) && !object.metadata.deletionTimestamp,
  );
  const incoming = fresh.filter((live) => isIncoming(live, claimant));
  const findings = (await limit.map(incoming, (live) => leftovers(live, cluster))).flat();

  const manager = applierOf(review.object.metadata);
  const patchFor = (live: Found, metadata: Metadata): Patch => {
    if (moved.has(live)) return dropOwnershipManagersPatch(metadata);
    const adopted = isAdoptedBy(metadata, claimant) && isOwnedBy(metadata, claimant);
    return adopted
      ? fieldManagersPatch(live.ref.apiVersion, metadata, manager)
      : markPatch(metadata, claimant);
  };
  const prepare = async (live: Found): Promise<void> => {
    cluster.deadline().throwIfAborted();
    if (await access('patch', live.resource, live.ref))
      await objects.amend(live, (metadata) => patchFor(live, metadata));
  };
  const markable = ({ resource }: Found): boolean => isAdoptable(policies.settings, resource);
  const unmarked = fresh
    .filter((live) => !markable(live) && !isAdoptedBy(live.object.metadata, claimant))
    .map(({ resource, object }) => ({ resource: resourceName(resource), metadata: object.metadata }));
  return {
    findings,
    unmarked: toUnmarked(unmarked),
    earlierInstallStart,
    adopting: taken.length > 0 || undefined,
    prepare: () => limit.map([...fresh, ...moved].filter(markable), prepare),
  };
}

async function inspectChart(
  id: ReleaseId,
  { revision, status }: Revision,
  contents: Contents,
  review: Review,
  { records }: Context,
): Promise<Finding | undefined> {
  // A manifest that was read in part would seem to drop objects.
  if (status !== 'pending-upgrade' || contents.incomplete) return undefined;
  const cached = records.cachedHead(id);
  const isCurrent = cached?.revision === revision - 1 && cached.status === 'deployed';
  const head = isCurrent ? cached : await records.head(id, revision - 1);
  return findChartReplaced(records, id, head, contents, review.object.metadata.labels?.[REPLACE_WITH]);
}

/** Never fails, because the lock matters more than the manifest: ownership is checked again at each object. */
export async function inspectManifest(
  id: ReleaseId,
  record: Revision,
  review: Review,
  context: Context,
): Promise<Inspection> {
  const { records } = context;
  const read: Inspection = { findings: [] };
  const stop = new AbortController();
  const inspect = async (): Promise<Inspection> => {
    const { contents, unreadable } = await records.decode(id, review.object);
    Object.assign(read, { contents, unreadable: unreadable ?? contents?.incomplete });
    const restored = record.revision < (records.cachedHead(id)?.revision ?? 0);
    if (!contents || restored) return read;
    const [replaced, inspection] = await Promise.all([
      inspectChart(id, record, contents, review, context),
      inspectObjects(id, record, contents, review, context, stop.signal),
    ]);
    return { ...read, ...inspection, findings: [...(replaced ? [replaced] : []), ...inspection.findings] };
  };
  try {
    return await within(
      context.timeout * INSPECTION_SHARE,
      'the manifest could not be checked in time',
      inspect(),
    );
  } catch (error) {
    stop.abort(error);
    return { ...read, findings: [failureOf(error, false, context)] };
  }
}
