import type { Finding } from '../findings/finding.js';
import { attemptOf } from '../helm/payload.js';
import { operationOf } from '../helm/record.js';
import { isCertain } from '../liveness/verdict.js';
import { CLEANUP_WINDOW, displace, FENCE_TTL, fenceOn, sameAttempt, withoutFence } from '../lock/state.js';
import type { Holder, Lock } from '../lock/state.js';
import { blockerOf } from '../lock/refusal.js';
import { lateCleanup, lateWrite, repeat, superseded } from './late-writer.js';
import { begin, busy, openHolder, refuse } from './one-operation.js';
import type { RecordUpdate, Ruling, Situation } from './record-write.js';

/** Whether this is the holder's next write to its own open record, which needs no look at the head. */
export function continues(write: RecordUpdate, { holder }: Lock): boolean {
  return (
    holder?.caller?.id === write.caller.id &&
    holder.operation === operationOf(write.old.status) &&
    sameAttempt(holder, { revision: write.revision, attempt: attemptOf(write.status, write.stamps) })
  );
}

function tooLate(write: RecordUpdate, { lock, now }: Situation): Ruling {
  const operation = operationOf(write.status) ?? operationOf(write.old.status) ?? 'upgrade';
  return refuse(write, lock, superseded(write.release, { operation, revision: write.revision }, lock), now);
}

function belowHead(write: RecordUpdate, situation: Situation): Ruling {
  const { status, old, caller } = write;
  const { lock, head, now } = situation;
  const holder = openHolder(situation);
  if (status === 'uninstalling' && !(write.byHand && old.status === status)) {
    return holder ? busy(write, 'uninstall', holder, situation) : tooLate(write, situation);
  }
  if (status !== old.status && (status === 'deployed' || operationOf(status)))
    return tooLate(write, situation);
  if (status !== 'superseded' || old.status !== 'deployed' || write.byHand) return {};
  // A displaced upgrade supersedes its predecessor first, which could leave no revision deployed.
  // An older fence on the same credential must not stop a recovered holder from finishing.
  const latest = lock.fences.findLast((fence) => fence.caller?.id === caller.id);
  const resumed = lock.holder?.caller?.id === caller.id && !lock.holder.ended;
  const displaced = latest?.superseded && !resumed ? latest : undefined;
  const fence =
    fenceOn(lock, caller.id, now) ?? (!holder && head?.status === 'failed' ? displaced : undefined);
  return fence ? { finding: superseded(write.release, fence, lock) } : {};
}

function byHolder(write: RecordUpdate, holder: Holder, { lock, now }: Situation): Ruling {
  if (write.status === 'deployed' || write.status === 'uninstalled') return {};
  const attempt = attemptOf(write.status, write.stamps);
  const ended = write.status === 'failed' || undefined;
  const claimed = holder.caller ? {} : { caller: write.caller, containers: write.details?.containers };
  // A write that was stored very late can leave its own author among the fenced.
  const fences = lock.fences.filter((fence) => !sameAttempt(fence, { revision: write.revision, attempt }));
  return { lock: { ...lock, fences, holder: { ...holder, ...claimed, attempt, seen: now, ended } } };
}

/** Ends an open operation on someone's explicit word, with a warning if its holder shows life. */
export function takeOver(
  release: RecordUpdate['release'],
  holder: Holder,
  situation: Situation,
  recordGone?: true,
): Ruling {
  const { lock, head, now, verdict } = situation;
  if (!verdict) return { needs: 'verdict' };
  const warning: Finding = { code: 'OperationTakenOver', release, blocker: blockerOf(holder) };
  return {
    lock:
      isCertain(verdict) || !holder.caller
        ? { ...lock, holder: undefined }
        : displace(lock, now + FENCE_TTL, { released: head?.uid, recordGone }),
    finding: verdict.dead ? undefined : warning,
  };
}

function overOpenHead(write: RecordUpdate, holder: Holder, situation: Situation): Ruling {
  const { status, stamps, old, byHand } = write;
  const otherAttempt = stamps.lastDeployed !== old.stamps.lastDeployed;
  // Nelm moves its own stamp forward. One that moves back belongs to an earlier life of this revision.
  if (otherAttempt && Date.parse(stamps.lastDeployed) < Date.parse(old.stamps.lastDeployed)) {
    return tooLate(write, situation);
  }
  const own = !byHand && (holder.caller?.id ?? write.caller.id) === write.caller.id;
  if (holder.operation === 'uninstall' && !byHand && status !== 'failed') {
    return status === 'uninstalled' ? {} : tooLate(write, situation);
  }
  // `install --replace` supersedes whatever head it finds.
  if (status === 'superseded' && !byHand) return busy(write, 'install', holder, situation);
  if (own) return byHolder(write, holder, situation);
  if (otherAttempt && status !== 'failed')
    return begin(write, operationOf(status) ?? holder.operation, situation);
  return operationOf(status) ? {} : takeOver(write.release, holder, situation);
}

function overClosedHead(write: RecordUpdate, situation: Situation): Ruling {
  const { lock, now } = situation;
  const attempt = { revision: write.revision, attempt: write.stamps.lastDeployed };
  const fence = lock.fences.find((f) => f.caller?.id === write.caller.id && sameAttempt(f, attempt));
  const operation = operationOf(write.status);
  if (operation) return begin(write, operation, situation);
  // A recovered holder may finish, but under the lock, so that it cannot race a successor.
  const revives = write.status === 'deployed' && write.old.status !== 'deployed';
  if (revives) return begin(write, fence?.operation ?? 'upgrade', situation);
  if (!fence || fence.superseded || write.byHand || write.status !== 'failed') return {};
  const rest = withoutFence(lock, fence);
  return { lock: { ...rest, fences: [...rest.fences, { ...fence, until: now + CLEANUP_WINDOW }] } };
}

function uninstallHead(write: RecordUpdate, situation: Situation): Ruling {
  const { lock, now } = situation;
  const attempt = { revision: write.revision, attempt: write.stamps.deleted };
  if (write.stamps.lastDeployed !== write.old.stamps.lastDeployed) return tooLate(write, situation);
  const { holder } = lock;
  if (holder?.operation === 'uninstall') {
    if (sameAttempt(holder, attempt)) return { lock: { ...lock, holder: { ...holder, seen: now } } };
    // A repeated uninstall leaves the first to run on beside it, without taking the lock back.
    if (lock.fences.some((fence) => sameAttempt(fence, attempt))) return {};
  }
  return lateCleanup(write, situation) ?? begin(write, 'uninstall', situation);
}

/** When two creates of one revision were admitted, the stored attempt shows which of them won. */
function withStoredHolder(write: RecordUpdate, situation: Situation): Situation {
  const { lock } = situation;
  const holder = openHolder(situation);
  const stored = { revision: write.revision, attempt: write.old.stamps.lastDeployed };
  if (
    holder?.revision !== write.revision ||
    holder.operation === 'uninstall' ||
    sameAttempt(holder, stored)
  ) {
    return situation;
  }
  const winner = lock.fences.find((fence) => sameAttempt(fence, stored));
  const rest = winner ? withoutFence(lock, winner) : lock;
  return {
    ...situation,
    lock: { ...rest, holder: { ...holder, ...stored, caller: winner?.caller, containers: undefined } },
  };
}

export function judgeUpdate(write: RecordUpdate, seen: Situation): Ruling {
  const situation = withStoredHolder(write, seen);
  const { lock, head } = situation;
  if (write.status === 'uninstalling' || write.status === 'uninstalled') {
    const refusal = lock.refusals.find(
      (r) => r.callerId === write.caller.id && r.attempt === write.stamps.deleted,
    );
    if (refusal) return { finding: repeat(write.release, refusal, lock) };
  }
  const late = lateWrite(write, situation);
  if (late) return late;
  if (head && head.revision > write.revision) return belowHead(write, situation);
  if (write.status === 'uninstalling') return uninstallHead(write, situation);
  const holder = openHolder(situation);
  return holder ? overOpenHead(write, holder, situation) : overClosedHead(write, situation);
}
