import { ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { operationOf } from '../helm/record.js';
import { ownerOfLock } from '../cluster/leases.js';
import { Owners } from '../cluster/owners.js';
import { callerOf } from '../lock/caller.js';
import { fenceOn } from '../lock/state.js';
import { fenced } from '../validators/late-writer.js';
import { actingOn } from '../validators/object-removal.js';
import type { Context } from './context.js';
import { conflictOver } from './manifest.js';
import { CLEAN, isByHand, type Outcome, type Review } from './review.js';

const BEAT_EVERY = 10_000;

/** Refuses a displaced holder. The cache may raise the suspicion, but the API server confirms it. */
async function reviewFence(callerId: string, owner: Owner, context: Context): Promise<Outcome> {
  for (const { id } of context.leases.cachedFor(owner)) {
    const { lock } = await context.leases.read(id);
    const fence = fenceOn(lock, callerId, Date.now());
    if (fence)
      return { findings: [fenced(id, fence, lock)], mode: context.policies.cached(id.namespace).mode };
  }
  return CLEAN;
}

/** The namespace of the record whose operation sends this write, if one does. */
async function operationBehind(
  callerId: string,
  claimant: Owner,
  context: Context,
): Promise<string | undefined> {
  const locks = await context.leases.involving(callerId);
  const held = locks.find(
    (l) => sameOwner(ownerOfLock(l), claimant) && actingOn(l.lock, callerId, Date.now()),
  );
  if (held) return held.id.namespace;
  // An operation that began during an outage has a pending head, but no known holder.
  const unattributed = context.records.index
    .named(claimant.name)
    .find(
      ({ id, head }) =>
        id.namespace === claimant.namespace &&
        operationOf(head.status) &&
        !context.leases.cached(id).lock.holder?.caller,
    );
  return unattributed?.id.namespace;
}

async function reviewOwnerChange(review: Review, claimant: Owner, context: Context): Promise<Outcome> {
  const { id: callerId } = callerOf(review.user);
  const barred = await reviewFence(callerId, claimant, context);
  const namespace = barred === CLEAN ? await operationBehind(callerId, claimant, context) : undefined;
  if (!namespace || !review.old) return barred;
  const live = { ref: review.ref, resource: review.kind, object: review.old };
  const conflict = await conflictOver(live, claimant, new Owners(context.records), context);
  if (!conflict) return CLEAN;
  const { mode } = await context.policies.of(namespace);
  return { findings: [{ code: 'OwnershipConflict', claimant, conflicts: [conflict] }], mode };
}

/** A create or update of a release's object. This is the hot path: the usual case asks nobody anything. */
export function reviewObjectWrite(review: Review, context: Context): Outcome | Promise<Outcome> {
  const owner = ownerOf(review.object.metadata);
  if (!owner || isByHand(review)) return CLEAN;
  const former = ownerOf(review.old?.metadata);
  if (former && !sameOwner(former, owner)) return reviewOwnerChange(review, owner, context);

  const locks = context.leases.cachedFor(owner);
  if (!locks.length) return CLEAN;
  const { id: callerId } = callerOf(review.user);
  for (const stored of locks) {
    if (fenceOn(stored.lock, callerId, Date.now())) return reviewFence(callerId, owner, context);
    const holder = stored.lock.holder;
    // An unknown holder gets the benefit of the doubt for writes that say they are Helm's.
    const beats = holder?.caller ? holder.caller.id === callerId : review.options.fieldManager === 'helm';
    if (beats && !holder?.ended && !review.dryRun) {
      context.heartbeat(
        stored,
        Math.min(BEAT_EVERY, context.policies.cached(stored.id.namespace).staleAfter / 4),
      );
    }
  }
  return CLEAN;
}
