import type { Finding } from '../findings/finding.js';
import { attemptOf } from '../helm/payload.js';
import type { Operation } from '../helm/record.js';
import { isCertain } from '../liveness/verdict.js';
import {
  acquire,
  displace,
  FENCE_TTL,
  phaseOf,
  remember,
  sameAttempt,
  SHORT_FENCE_TTL,
} from '../lock/state.js';
import type { Holder, Lock } from '../lock/state.js';
import { blockerOf, REFUSAL_TTL } from '../lock/refusal.js';
import type { RecordCreate, RecordUpdate, Ruling, Situation } from './record-write.js';

type Start = RecordCreate | RecordUpdate;

/** Helm stamps an attempt moments before it writes. An older stamp comes from a backup. */
const RESTORED_AFTER = 600_000;

export function openHolder({ lock, head, now }: Situation): Holder | undefined {
  return lock.holder && phaseOf(lock.holder, head, now) === 'open' ? lock.holder : undefined;
}

/** Refuses a write. Helm ignores a refused `uninstalling`, so that one is remembered. */
export function refuse(write: Start, lock: Lock, finding: Finding, now: number): Ruling {
  if (write.status !== 'uninstalling') return { lock, finding };
  const refusal = {
    of: 'uninstall' as const,
    callerId: write.caller.id,
    revision: write.revision,
    attempt: write.stamps.deleted,
    until: now + REFUSAL_TTL,
    blocker: finding.code === 'ReleaseBusy' ? finding.blocker : undefined,
  };
  return { lock: remember(lock, refusal), finding };
}

export function busy(
  write: Start,
  refused: Operation,
  holder: Holder,
  { lock, now, verdict }: Situation,
): Ruling {
  const blocker = blockerOf(holder);
  const finding: Finding = {
    code: 'ReleaseBusy',
    release: write.release,
    refused,
    blocker,
    life: verdict?.reason,
  };
  return refuse(write, lock, finding, now);
}

/** The holder's own next step: a failed atomic install uninstalls, and a restore brings the next record. */
function follows(holder: Holder, write: Start, operation: Operation): boolean {
  if (holder.caller?.id !== write.caller.id) return false;
  if (operation === 'uninstall') return holder.operation === 'install';
  const isOld = (stamp: string): boolean => holder.since - Date.parse(stamp) > RESTORED_AFTER;
  return write.verb === 'create' && isOld(holder.attempt) && isOld(write.stamps.lastDeployed);
}

/** One operation per release: a write that starts one needs the lock. */
export function begin(write: Start, operation: Operation, situation: Situation): Ruling {
  const { lock, head, now, verdict } = situation;
  const { target, ...details } = write.details ?? {};
  const mine: Holder = {
    operation,
    revision: write.revision,
    attempt: attemptOf(write.status, write.stamps),
    caller: write.caller,
    since: now,
    seen: now,
    from: write.verb === 'update' ? head?.status : undefined,
    ...details,
  };
  const take = (from: Lock, finding?: Finding): Ruling => ({
    lock: acquire({ ...from, target: target ?? from.target }, mine, now),
    acquired: true,
    finding,
  });

  const { holder } = lock;
  const phase = holder && phaseOf(holder, head, now);
  if (!holder || phase === 'closed') return take(lock);
  // One write may be reviewed several times.
  if (sameAttempt(holder, mine) && holder.operation === operation && holder.caller?.id === write.caller.id)
    return {};
  if (phase === 'storing') return { needs: 'time' };
  if (follows(holder, write, operation)) return take(lock);
  if (!verdict) return { needs: 'verdict' };
  if (operation === 'uninstall' && holder.operation === 'uninstall') {
    const warning: Finding = {
      code: 'OperationTakenOver',
      release: write.release,
      blocker: blockerOf(holder),
    };
    return take(displace(lock, now + SHORT_FENCE_TTL), verdict.dead ? undefined : warning);
  }
  if (!verdict.dead) return busy(write, operation, holder, situation);
  return take(isCertain(verdict) ? lock : displace(lock, now + FENCE_TTL));
}
