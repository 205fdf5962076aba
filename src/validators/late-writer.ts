import type { Finding } from '../findings/finding.js';
import { attemptOf } from '../helm/payload.js';
import { operationOf, type Operation, type ReleaseId } from '../helm/record.js';
import { CLEANUP_WINDOW, fenceOn, remember, sameAttempt, withoutFence } from '../lock/state.js';
import type { Attempt, Fence, Lock, Refusal } from '../lock/state.js';
import { blockerOf } from '../lock/refusal.js';
import { refuse } from './one-operation.js';
import type { RecordCreate, RecordUpdate, Ruling, Situation } from './record-write.js';

export function superseded(
  release: ReleaseId,
  late: Pick<Attempt, 'operation' | 'revision'>,
  lock: Lock,
): Extract<Finding, { code: 'OperationSuperseded' }> {
  const blocker = lock.holder && blockerOf(lock.holder);
  return { code: 'OperationSuperseded', release, refused: late.operation, revision: late.revision, blocker };
}

/** For a write that only its caller's identity ties to the fence, and that may be a person's. */
export function fenced(release: ReleaseId, fence: Fence, lock: Lock): Finding {
  return { ...superseded(release, fence, lock), until: fence.until };
}

/** The finding that a remembered refusal repeats. */
export function repeat(release: ReleaseId, { of, blocker, revision }: Refusal, lock: Lock): Finding {
  if (blocker) return { code: 'ReleaseBusy', release, refused: 'uninstall', blocker };
  return superseded(release, { operation: of === 'uninstall' ? of : 'upgrade', revision }, lock);
}

/** The operation that `--atomic` starts next with no failure write that admission could see first. */
function unannouncedCleanup(fence: Fence): Operation | undefined {
  if (fence.operation === 'install') return 'uninstall';
  return fence.operation === 'upgrade' && fence.recordGone ? 'rollback' : undefined;
}

/** Refuses a displaced holder's atomic clean-up. Once only: a second try is a person who means it. */
export function lateCleanup(
  write: RecordCreate | RecordUpdate,
  { lock, now }: Situation,
): Ruling | undefined {
  const operation = operationOf(write.status);
  const refusal = lock.refusals.find((r) => r.of === 'cleanup' && r.callerId === write.caller.id);
  if (refusal && operation === 'rollback') {
    const refusals = lock.refusals.filter((other) => other !== refusal);
    return { lock: { ...lock, refusals }, finding: repeat(write.release, refusal, lock) };
  }
  const fence = fenceOn(lock, write.caller.id, now);
  if (!fence || !operation || unannouncedCleanup(fence) !== operation) return undefined;
  return refuse(write, withoutFence(lock, fence), superseded(write.release, fence, lock), now);
}

/** Refuses a write that carries the attempt of a holder whom another operation has overtaken. */
export function lateWrite(write: RecordUpdate, { lock, now }: Situation): Ruling | undefined {
  const { caller, revision, status } = write;
  const attempt = attemptOf(status, write.stamps);
  const fence = lock.fences.find(
    (f) => f.superseded && f.caller?.id === caller.id && sameAttempt(f, { revision, attempt }),
  );
  if (!fence || write.byHand) return undefined;
  // An operation rewrites the revision before its own, which may be the displaced one.
  const { holder } = lock;
  const successor = holder?.caller?.id === caller.id && holder.revision > revision && !holder.ended;
  if (successor && (status === 'superseded' || holder.operation === 'rollback') && status !== 'deployed') {
    return undefined;
  }
  if (status === 'superseded') return undefined;
  const finding = superseded(write.release, fence, lock);
  if (operationOf(status)) return refuse(write, lock, finding, now);
  // This was its last record write. Only a failed upgrade goes on, to its clean-up and atomic rollback.
  const rest = withoutFence(lock, fence);
  if (status !== 'failed' || fence.operation === 'install') return { lock: rest, finding };
  const until = now + CLEANUP_WINDOW;
  return { lock: remember(rest, { of: 'cleanup', callerId: caller.id, revision, attempt, until }), finding };
}
