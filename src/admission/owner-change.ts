import { ownerOfLock } from '../cluster/leases.js';
import { Owners } from '../cluster/owners.js';
import type { Conflict } from '../findings/finding.js';
import { sameOwner, type Owner } from '../helm/ownership.js';
import { operationOf, type Operation } from '../helm/record.js';
import { holderOf, runsOf } from '../lock/state.js';
import type { Mode } from '../policy/policy.js';
import type { Context } from './context.js';
import { conflictOver } from './manifest.js';
import { CLEAN, type Outcome, type Review } from './review.js';

/** The operation that sends this write, if one does, with the namespace of its record. */
async function operationBehind(
  callerId: string,
  claimant: Owner,
  { leases, records }: Context,
): Promise<{ namespace: string; operation: Operation } | undefined> {
  for (const stored of await leases.involving(callerId)) {
    const run = runsOf(stored.lock, callerId).find(({ state }) => state !== 'fenced');
    if (run && sameOwner(ownerOfLock(stored), claimant))
      return { namespace: stored.id.namespace, operation: run.operation };
  }
  // An operation that began during an outage has a pending head, but no known holder.
  for (const { id, head } of records.index.named(claimant.name)) {
    const operation = id.namespace === claimant.namespace ? operationOf(head.status) : undefined;
    if (operation && !holderOf(leases.cached(id).lock)?.caller) return { namespace: id.namespace, operation };
  }
  return undefined;
}

/** The conflict that arises when an operation's update takes another release's object with no declared handover. */
export async function findOwnershipConflict(
  review: Review,
  claimant: Owner,
  callerId: string,
  context: Context,
): Promise<{ conflict: Conflict; operation: Operation; mode: Mode } | undefined> {
  const behind = await operationBehind(callerId, claimant, context);
  if (!behind || !review.old) return undefined;
  const live = { ref: review.ref, resource: review.kind, object: review.old };
  const conflict = await conflictOver(live, claimant, new Owners(context.records), context);
  return (
    conflict && {
      conflict,
      operation: behind.operation,
      mode: (await context.policies.of(behind.namespace)).mode,
    }
  );
}

export function refuseTheft(
  claimant: Owner,
  { conflict, mode }: { conflict: Conflict; mode: Mode },
): Outcome {
  return { findings: [{ code: 'OwnershipConflict', claimant, conflicts: [conflict] }], mode };
}

export async function reviewOwnerChange(
  review: Review,
  claimant: Owner,
  callerId: string,
  context: Context,
): Promise<Outcome> {
  const found = await findOwnershipConflict(review, claimant, callerId, context);
  return found ? refuseTheft(claimant, found) : CLEAN;
}
