import type { Revision } from '../helm/record.js';
import type { Situation } from '../lock/decision.js';
import { isContested, reconcile } from '../lock/reconcile.js';
import type { StoredLock } from './leases.js';
import type { RecordView } from './records.js';

/** Reconciles a stored lock with a head. `now` is from before the head was read, so a slow read expires nothing. */
export async function situationOf(
  records: RecordView,
  { id, lock }: StoredLock,
  head: Revision | undefined,
  now: number,
): Promise<Situation> {
  const winner = isContested(lock, head)
    ? (await records.contents(id, head))?.stamps.lastDeployed
    : undefined;
  const history = records.history(id, head);
  return { lock: reconcile(lock, history, now, winner), history, now };
}
