import jsonPatch from 'fast-json-patch';
import { isAdoptedBy, ownerOf, sameOwner } from '../helm/ownership.js';
import { callerOf } from '../lock/caller.js';
import { firstApplyPatch } from '../mutators/first-apply.js';
import type { Context } from './context.js';
import { findTakeover } from './owner-change.js';
import { CLEAN, isFromKubectl, type Outcome, type Review } from './review.js';

/** Mutates an operation's update of an object that has changed hands. */
export async function reviewHandover(review: Review, context: Context): Promise<Outcome> {
  const { object, old, options } = review;
  const [owner, former] = [ownerOf(object.metadata), ownerOf(old?.metadata)];
  if (!old || !owner || !former || isFromKubectl(review)) return CLEAN;
  if (sameOwner(owner, former)) {
    const adopted = isAdoptedBy(old.metadata, owner) && options.fieldManager;
    const { mode } = context.policies.cached(review.ref.namespace ?? owner.namespace);
    return adopted ? { findings: [], mode, patch: firstApplyPatch(object, adopted) } : CLEAN;
  }
  // A rollback cannot drop an object from its manifest, so it is given a write that changes nothing.
  const takeover = await findTakeover(review, owner, callerOf(review.user).id, context);
  if (takeover?.operation !== 'rollback') return CLEAN;
  const findings = [{ code: 'ObjectSkipped', release: owner, ...takeover.conflict } as const];
  return { findings, mode: takeover.mode, patch: jsonPatch.compare(object, old) };
}
