import jsonPatch from 'fast-json-patch';
import { findKeptObjects } from '../cluster/kept-objects.js';
import type { Live } from '../cluster/objects.js';
import { Owners } from '../cluster/owners.js';
import type { Finding } from '../findings/finding.js';
import { KEPT_NOTE } from '../helm/manifest-changes.js';
import { ownerOf, type Owner } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import { runsToEnd } from '../liveness/evidence.js';
import { callerOf } from '../lock/caller.js';
import { holderOf, type Lock, type Run } from '../lock/state.js';
import { adoptionPatch } from '../mutators/adopt.js';
import { isAdoptable } from '../policy/adoptable.js';
import { holdsData } from '../validators/chart-replaced.js';
import { cascades } from '../validators/object-removal.js';
import { failureOf } from './deadline.js';
import type { Context } from './context.js';
import { CLEAN, isFromStorageDriver, recordIn, type Outcome, type Review } from './review.js';

// Helm 3 stops a rollback at an object that exists although the head does not list it, and Helm 4 reports a
// conflict if another release has that object. Both read the history before they send anything, so the stored
// manifests must be right by the time that the operation which dropped the object ends.

/** The run that this write ends, if it is the write of an upgrade's or rollback's result. */
function endingRun({ object, user }: Review, lock: Lock): Run | undefined {
  const { status, version } = object.metadata.labels ?? {};
  const run = holderOf(lock);
  const prunes = run?.operation === 'upgrade' || run?.operation === 'rollback';
  const own = prunes && run.revision === Number(version) && run.caller?.id === callerOf(user).id;
  // A run that deploys has pruned, so it has dropped a kept object only if it met a refusal.
  return own && (status === 'failed' || (status === 'deployed' && run.refusedOnce)) ? run : undefined;
}

/** Plain Helm would have deleted these, so a later chart must be able to list them again. */
async function adoptHooks(hooks: Live[], release: Owner, { objects, policies }: Context): Promise<void> {
  for (const live of hooks.filter(({ resource }) => isAdoptable(policies.settings, resource)))
    await objects.amend(live, (metadata) => adoptionPatch(metadata, release, false));
}

/** Comments kept objects out of the earlier revisions. The record that is being written stays as it is. */
export async function commentOutKept(
  review: Review,
  id: ReleaseId,
  lock: Lock,
  context: Context,
): Promise<Finding[]> {
  const { records, policies } = context;
  const run = endingRun(review, lock);
  if (!run || review.dryRun || !policies.settings.recovery) return [];
  try {
    const { contents } = await records.decode(id, review.object);
    const { moved, own, hooks } = await findKeptObjects(id, run, contents, context);
    const deployed = review.object.metadata.labels?.status === 'deployed';
    const objects = deployed ? [...moved, ...own] : moved;
    // A hook is deleted before it is made, which must not happen to data.
    // Helm would wait for a Job or Pod that is a hook, which it does not for one in a manifest.
    const rollbackHooks = deployed ? own.filter((ref) => !holdsData(ref) && !runsToEnd(ref)) : [];
    const change = { action: 'comment-out', note: KEPT_NOTE, rollbackHooks } as const;
    const revisions = await records.changeManifests(id, objects, change);
    if (deployed && contents) await adoptHooks(hooks, { namespace: contents.target, name: id.name }, context);
    return revisions.length ? [{ code: 'ObjectsCommentedOut', release: id, objects, revisions }] : [];
  } catch (error) {
    return [failureOf(error, false, context)];
  }
}

/** Adds the release's own kept objects to a record that is being marked `failed`, so that a rollback restores them. */
export async function listKeptInFailed(review: Review, context: Context): Promise<Outcome> {
  const { records, leases, policies } = context;
  const id = recordIn(review)?.id;
  if (!id || !isFromStorageDriver(review)) return CLEAN;
  const run = endingRun(review, (await leases.read(id)).lock);
  if (!run?.refusedOnce || !run.base) return CLEAN;
  const { contents } = await records.decode(id, review.object);
  const { own } = await findKeptObjects(id, run, contents, context);
  const listed = await records.withObjectsOf(id, run.base, review.object, own);
  const { mode } = await policies.of(id.namespace);
  return { findings: [], mode, patch: listed && jsonPatch.compare(review.object, listed) };
}

/** Once a kept Namespace or CRD is deleted, a rollback has to create it again. */
export async function restoreDeleted({ ref, object }: Review, { records, policies }: Context): Promise<void> {
  const owner = cascades(ref) && policies.settings.recovery ? ownerOf(object.metadata) : undefined;
  const release = owner && (await new Owners(records).locate(owner));
  if (typeof release === 'object')
    await records.changeManifests(release.id, [ref], { action: 'restore', note: KEPT_NOTE });
}
