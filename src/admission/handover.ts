import jsonPatch from 'fast-json-patch';
import type { KubeObject } from '../helm/object.js';
import { isAdoptedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { callerOf } from '../lock/caller.js';
import { firstApplyPatch } from '../mutators/first-apply.js';
import type { Context } from './context.js';
import { findOwnershipConflict } from './owner-change.js';
import { CLEAN, isFromKubectl, type Outcome, type Review } from './review.js';

/** Corrects the field manager that adoption guessed. */
function reviewFirstApply(review: Review, old: KubeObject, owner: Owner, { policies }: Context): Outcome {
  const { fieldManager } = review.options;
  if (!fieldManager || !isAdoptedBy(old.metadata, owner)) return CLEAN;
  const { mode } = policies.cached(review.ref.namespace ?? owner.namespace);
  return { findings: [], mode, patch: firstApplyPatch(review.object, fieldManager) };
}

/** A rollback cannot drop another release's object from its manifest, so its write is made to change nothing. */
async function skipMovedObject(
  review: Review,
  old: KubeObject,
  release: Owner,
  context: Context,
): Promise<Outcome> {
  const found = await findOwnershipConflict(review, release, callerOf(review.user).id, context);
  if (found?.operation !== 'rollback') return CLEAN;
  const findings = [{ code: 'ObjectSkipped', release, ...found.conflict } as const];
  return { findings, mode: found.mode, patch: jsonPatch.compare(review.object, old) };
}

/** Mutates an operation's update of an object that was adopted, or whose owner the update would change. */
export function reviewHandover(review: Review, context: Context): Outcome | Promise<Outcome> {
  const { object, old } = review;
  const [owner, former] = [ownerOf(object.metadata), ownerOf(old?.metadata)];
  if (!old || !owner || !former || isFromKubectl(review)) return CLEAN;
  return (sameOwner(owner, former) ? reviewFirstApply : skipMovedObject)(review, old, owner, context);
}
