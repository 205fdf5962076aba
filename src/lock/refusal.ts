import { describeCaller } from './caller.js';
import type { Blocker, Holder, Lock, Refusal } from './state.js';

/** Before its first delete Helm parses the manifest and may run discovery, which can take this long. */
export const REFUSAL_TTL = 60_000;
/** Once its deletes have begun they follow each other closely. */
const QUIET = 10_000;

export function blockerOf({ operation, revision, caller, since }: Holder): Blocker {
  return { operation, revision, who: describeCaller(caller), since };
}

export function refusalOn(lock: Lock, callerId: string, now: number): Refusal | undefined {
  return lock.refusals.findLast((refusal) => refusal.callerId === callerId && refusal.until > now);
}

/** Notes that a refused uninstall has met a refusal that stops it, and is not yet quiet. */
export function noteStopped(lock: Lock, callerId: string, now: number): Lock {
  const due = (refusal: Refusal): boolean =>
    refusal.callerId === callerId &&
    refusal.of === 'uninstall' &&
    (!refusal.stopped || refusal.until - now < QUIET / 2);
  if (!lock.refusals.some(due)) return lock;
  return {
    ...lock,
    refusals: lock.refusals.map((r) => (due(r) ? { ...r, stopped: true, until: now + QUIET } : r)),
  };
}
