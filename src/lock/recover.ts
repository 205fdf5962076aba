import type { ReleaseId, Revision } from '../helm/record.js';
import { describeCaller } from './caller.js';
import type { LockStore, StoredLock } from '../admission/commit.js';
import { isCertain, type Verdict } from '../liveness/verdict.js';
import { displace, FENCE_TTL, type Attempt, type Lock } from './state.js';

/** What `helm history` shows for a recovered revision. */
export function failureDescription(
  { operation, caller }: Pick<Attempt, 'operation' | 'caller'>,
  reason: string,
): string {
  return `Recovered by helm-guard: the ${operation} by ${describeCaller(caller)} did not finish; ${reason}`;
}

/**
 * Takes the lock from a dead holder, and then fails its record. In this order, a sign of life that comes
 * first wins, and no successor can begin without learning whom to fence.
 */
export async function recover(
  id: ReleaseId,
  {
    stored,
    lock,
    head,
    verdict,
    now,
  }: { stored: StoredLock; lock: Lock; head: Revision; verdict: Verdict; now: number },
  locks: LockStore,
  markFailed: () => Promise<boolean>,
): Promise<void> {
  const released = await locks.swap(id, stored, displace(lock, now + FENCE_TTL, { released: head.uid }));
  if (!released || !(await markFailed())) return;
  // A holder that has ended cannot come back, and an unknown one cannot be recognised.
  if (isCertain(verdict) || !lock.holder?.caller)
    await locks.swap(id, released, { ...lock, holder: undefined });
}
