import { ownerOfLock } from '../cluster/leases.js';
import { Owners } from '../cluster/owners.js';
import { sameOwner, type Owner } from '../helm/ownership.js';
import { operationOf } from '../helm/record.js';
import { holderOf, runsOf } from '../lock/state.js';
import type { Context } from './context.js';
import { conflictOver } from './manifest.js';
import { CLEAN, type Outcome, type Review } from './review.js';

/** The namespace of the record whose operation sends this write, if one does. */
async function operationBehind(
  callerId: string,
  claimant: Owner,
  { leases, records }: Context,
): Promise<string | undefined> {
  const held = (await leases.involving(callerId)).find(
    (stored) =>
      sameOwner(ownerOfLock(stored), claimant) &&
      runsOf(stored.lock, callerId).some(({ state }) => state !== 'fenced'),
  );
  // An operation that began during an outage has a pending head, but no known holder.
  const unattributed = records.index
    .named(claimant.name)
    .find(
      ({ id, head }) =>
        id.namespace === claimant.namespace &&
        operationOf(head.status) &&
        !holderOf(leases.cached(id).lock)?.caller,
    );
  return (held ?? unattributed)?.id.namespace;
}

/** An update that gives an object to another release. An operation needs a declared handover for that. */
export async function reviewOwnerChange(
  review: Review,
  claimant: Owner,
  callerId: string,
  context: Context,
): Promise<Outcome> {
  const namespace = await operationBehind(callerId, claimant, context);
  if (!namespace || !review.old) return CLEAN;
  const live = { ref: review.ref, resource: review.kind, object: review.old };
  const conflict = await conflictOver(live, claimant, new Owners(context.records), context);
  if (!conflict) return CLEAN;
  const { mode } = await context.policies.of(namespace);
  return { findings: [{ code: 'OwnershipConflict', claimant, conflicts: [conflict] }], mode };
}
