import { ownerOf, sameOwner } from '../helm/ownership.js';
import { Owners } from '../cluster/owners.js';
import type { StoredLock } from '../cluster/leases.js';
import { isActive } from '../lock/state.js';
import { adoptionPatch } from '../mutators/adopt.js';
import type { Context } from './context.js';
import { CLEAN, isFromKubectl, type Outcome, type Review } from './review.js';

function isRunning({ lock }: StoredLock): boolean {
  return lock.runs.some(isActive);
}

/** Annotates an object as it is written, if policy names a release for it. */
export async function reviewAdoption(review: Review, context: Context): Promise<Outcome> {
  const { ref, kind, object, old } = review;
  const { metadata } = object;
  const owner = ownerOf(metadata);
  // A write that sets the owner itself is the validator's to judge. Correcting it would hide a theft.
  if (!ref.name || (old && owner && !sameOwner(owner, ownerOf(old.metadata)))) return CLEAN;
  // Helm's own creates belong to the release that sends them, whatever their labels say.
  if (!old && owner && !isFromKubectl(review) && context.leases.cachedFor(owner).some(isRunning))
    return CLEAN;

  const adoption = await context.adopter.decide(ref, kind, metadata, new Owners(context.records));
  if (!adoption) return CLEAN;
  const { release, handover, policy } = adoption;
  const patch = adoptionPatch(metadata, release, handover);
  return { findings: [{ code: 'ObjectAdopted', object: ref, release }], mode: policy.mode, patch };
}
