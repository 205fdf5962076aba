import pLimit from 'p-limit';
import type { Conflict, Finding } from '../findings/finding.js';
import { lists, type Contents, type Listed } from '../helm/contents.js';
import type { Metadata } from '../helm/object.js';
import { isAdoptedBy, isOwnedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { accessOf } from '../cluster/access.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Kind } from '../kube/discovery.js';
import { CONCURRENCY, isLive, type Live } from '../cluster/objects.js';
import { Owners } from '../cluster/owners.js';
import { markPatch } from '../mutators/adopt.js';
import { fieldManagersPatch } from '../mutators/field-managers.js';
import type { UserInfo } from '../lock/caller.js';
import { findChartReplaced } from '../cluster/chart-change.js';
import { REPLACE_WITH } from '../validators/chart-replaced.js';
import { leftoverKeys } from '../validators/leftover-keys.js';
import { isTheft } from '../validators/object-takeover.js';
import { failureOf, within } from './answer.js';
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

async function leftovers(live: Live & { entry: Listed }, { objects }: Cluster): Promise<Finding[]> {
  const whole = live.entry.keys && (await objects.read(live.resource, live.ref, true));
  const keys = whole ? leftoverKeys(live.entry, whole) : [];
  return keys.length ? [{ code: 'LeftoverKeys', object: live.ref, keys }] : [];
}

async function inspectObjects(
  id: ReleaseId,
  { revision, status }: Revision,
  contents: Contents,
  user: UserInfo,
  cluster: Context,
  signal: AbortSignal,
): Promise<Inspection> {
  const claimant = { namespace: contents.target, name: id.name };
  const access = accessOf(cluster.kube, user);
  const owners = new Owners(cluster.records);
  const limit = pLimit(CONCURRENCY);

  const existing = (await cluster.objects.lookup(contents.objects, contents.target, { signal })).filter(
    isLive,
  );
  const isIncoming = ({ object: { metadata } }: Live): boolean =>
    !isOwnedBy(metadata, claimant) || isAdoptedBy(metadata, claimant);
  // Whatever a first install finds existed before the release, even if it already bears the release's name.
  const first = revision === 1 && status === 'pending-install';
  const foreign = existing.filter((live) => isIncoming(live) || (first && !live.entry.kept));
  // An object that the requester cannot read is none of their business. Helm will fail on it by itself.
  const readable = await limit.map(foreign, (live) => access('get', live.resource, live.ref));
  const taken = foreign.filter((_, index) => readable[index]);

  const conflicts = (await limit.map(taken, (live) => conflictOver(live, claimant, owners, cluster))).filter(
    (c) => !!c,
  );
  const { records } = cluster;
  const deployed = taken.length ? await records.contents(id, records.index.lastDeployed(id)) : undefined;
  const fresh = taken.filter(
    ({ ref, object }) => !lists(deployed, ref) && !object.metadata.deletionTimestamp,
  );
  const findings: Finding[] = conflicts.length
    ? [{ code: 'OwnershipConflict', claimant, conflicts }]
    : (await limit.map(fresh.filter(isIncoming), (live) => leftovers(live, cluster))).flat();

  const prepare = async (live: Live): Promise<void> => {
    cluster.deadline().throwIfAborted();
    if (!(await access('patch', live.resource, live.ref))) return;
    await cluster.objects.amend(live, (metadata) =>
      isAdoptedBy(metadata, claimant) && isOwnedBy(metadata, claimant)
        ? fieldManagersPatch(live.ref.apiVersion, metadata)
        : markPatch(metadata, claimant),
    );
  };
  return { findings, adopting: taken.length > 0 || undefined, prepare: () => limit.map(fresh, prepare) };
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
      inspectObjects(id, record, contents, review.user, context, stop.signal),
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
