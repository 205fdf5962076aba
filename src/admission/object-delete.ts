import type { Finding } from '../findings/finding.js';
import { findListed, lists, type Contents } from '../helm/contents.js';
import { ADOPTED_BY, ownerOf, sameOwner } from '../helm/ownership.js';
import { ownerOfLock, type ReleaseLock } from '../cluster/leases.js';
import { callerOf } from '../lock/caller.js';
import { fenceOn, reconcile, STORE_GRACE } from '../lock/state.js';
import { noteStopped, refusalOn } from '../lock/refusal.js';
import { actingOn, barrier, judgeRemoval, type Involvement } from '../validators/object-removal.js';
import type { Context } from './context.js';
import { CLEAN, type Outcome, type Review } from './review.js';

/** Answers a barred caller, and notes that its uninstall has been stopped and is not yet quiet. */
export async function stop(
  finding: Finding,
  stored: ReleaseLock,
  review: Review,
  context: Context,
): Promise<Outcome> {
  const { mode } = await context.policies.of(stored.id.namespace);
  const lock = noteStopped(stored.lock, callerOf(review.user).id, Date.now());
  if (finding.code !== 'ObjectKept' && lock !== stored.lock && !review.dryRun) {
    // The refusal stands whether or not this note is stored.
    await context.leases.swap(stored.id, stored, lock).catch(() => undefined);
  }
  // A refused uninstall was told why with its first write, and need not hear it again for each object.
  return { findings: [finding], mode, swallowed: finding.code !== 'ReleaseBusy' };
}

async function involvementOf(
  stored: ReleaseLock,
  review: Review,
  callerId: string,
  { records }: Context,
): Promise<Involvement> {
  const { id } = stored;
  const now = Date.now();
  const head = await records.head(id, stored.lock.holder?.revision);
  const lock = reconcile(stored.lock, head, now);
  const acting = actingOn(lock, callerId, now);
  const revision = (acting ?? refusalOn(lock, callerId, now) ?? fenceOn(lock, callerId, now))?.revision;
  const at = (number: number | undefined): Promise<Contents | undefined> =>
    records.contents(id, number === head?.revision ? head : number);
  // An uninstall deletes from its own revision. Anything else prunes from the one before or the deployed one.
  const prunes = revision !== undefined && acting?.operation !== 'uninstall';
  const [own, previous, deployed] = await Promise.all([
    at(revision),
    at(prunes ? revision - 1 : undefined),
    at(records.index.lastDeployed(id)?.revision),
  ]);
  const wanted = lists(own, review.ref);
  const isHook = own !== undefined && findListed(own.hooks, own.target, review.ref) !== undefined;
  const wasDeployed = acting === lock.holder && lock.holder?.from === 'deployed';
  return {
    id,
    lock,
    acting,
    wanted,
    release: ownerOfLock(stored),
    listed: wanted || isHook || lists(previous, review.ref) || (prunes && lists(deployed, review.ref)),
    deployedWith: lists(deployed, review.ref) || (wasDeployed && wanted),
  };
}

/** A delete of a release's object. The locks are read live, since a refusal may be milliseconds old. */
export async function reviewObjectDelete(review: Review, context: Context): Promise<Outcome> {
  const { metadata } = review.object;
  const { id: callerId } = callerOf(review.user);
  const isOwner = (stored: ReleaseLock): boolean => sameOwner(ownerOfLock(stored), ownerOf(metadata));
  // The owner is asked first: if it is removing the object, no former owner's claim matters.
  const locks = (await context.leases.involving(callerId)).toSorted(
    (a, b) => Number(isOwner(b)) - Number(isOwner(a)),
  );

  for (const stored of locks) {
    const { holder } = stored.lock;
    if (isOwner(stored) && holder?.caller?.id === callerId) {
      if (!holder.ended && !review.dryRun) context.heartbeat(stored, STORE_GRACE / 3);
      const plain =
        !metadata.annotations?.[ADOPTED_BY] && !barrier(stored.id, stored.lock, callerId, Date.now());
      if (plain && (holder.operation === 'uninstall' || locks.length === 1)) return CLEAN;
    }
    const involvement = await involvementOf(stored, review, callerId, context);
    const ruling = judgeRemoval({ ref: review.ref, metadata }, involvement, callerId, Date.now());
    if (ruling) return ruling === 'owner' ? CLEAN : stop(ruling, stored, review, context);
  }
  return CLEAN;
}
