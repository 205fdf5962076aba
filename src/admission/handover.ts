import jsonPatch from 'fast-json-patch';
import { Owners } from '../cluster/owners.js';
import { lists } from '../helm/contents.js';
import type { KubeObject } from '../helm/object.js';
import { isAdoptedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { callerOf } from '../lock/caller.js';
import { unmarkPatch } from '../mutators/adopt.js';
import { firstApplyPatch } from '../mutators/first-apply.js';
import { isAdoptable } from '../policy/adoptable.js';
import type { Context } from './context.js';
import { findOwnershipConflict, refuseTheft } from './owner-change.js';
import { CLEAN, isFromKubectl, type Outcome, type Review } from './review.js';

/** Whether the release has deployed with this object, so that it is an ordinary one now. */
async function hasDeployed({ ref }: Review, owner: Owner, { records }: Context): Promise<boolean> {
  const installed = await new Owners(records).locate(owner);
  if (typeof installed === 'string') return false;
  return lists(await records.contents(installed.id, records.index.lastDeployed(installed.id)), ref);
}

/** Corrects the field manager that adoption guessed, and takes off a mark that the server may not patch away. */
async function reviewAdopted(
  review: Review,
  old: KubeObject,
  owner: Owner,
  context: Context,
): Promise<Outcome> {
  const { object, kind, ref, options } = review;
  const { policies } = context;
  if (!isAdoptedBy(old.metadata, owner)) return CLEAN;
  const outdated = !isAdoptable(policies.settings, kind) && (await hasDeployed(review, owner, context));
  const patch = [
    ...(options.fieldManager ? firstApplyPatch(object, options.fieldManager) : []),
    ...(outdated ? unmarkPatch(object.metadata) : []),
  ];
  return { findings: [], mode: policies.cached(ref.namespace ?? owner.namespace).mode, patch };
}

/** Refuses a theft. A rollback cannot drop another release's object from its manifest, so its write is emptied. */
async function reviewMoved(
  review: Review,
  old: KubeObject,
  release: Owner,
  context: Context,
): Promise<Outcome> {
  const found = await findOwnershipConflict(review, release, callerOf(review.user).id, context);
  if (!found) return CLEAN;
  const { conflict, operation, mode } = found;
  if (operation !== 'rollback') return refuseTheft(release, found);
  const findings = [{ code: 'ObjectSkipped', release, ...conflict } as const];
  return { findings, mode, patch: jsonPatch.compare(review.object, old) };
}

/** An operation's update of an object that was adopted, or whose owner the update would change. */
export function reviewHandover(review: Review, context: Context): Outcome | Promise<Outcome> {
  const { object, old } = review;
  const [owner, former] = [ownerOf(object.metadata), ownerOf(old?.metadata)];
  if (!old || !owner || !former || isFromKubectl(review)) return CLEAN;
  return (sameOwner(owner, former) ? reviewAdopted : reviewMoved)(review, old, owner, context);
}
