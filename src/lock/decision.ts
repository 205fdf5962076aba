import type { ObjectRef } from '../helm/object.js';
import { operationOf, type HistoryView, type Operation, type ReleaseId } from '../helm/record.js';
import { isOpenedByNelm, type RecordWrite } from './events.js';
import {
  blockerOf,
  holderOf,
  remember,
  type Blocker,
  type Lock,
  type Protection,
  type Run,
  type State,
  type Verdict,
} from './state.js';
import { FENCE_TIME } from './timers.js';

/** A release at one moment. The lock is already reconciled with the history. */
export interface Situation {
  lock: Lock;
  history: HistoryView;
  now: number;
  /** The verdict on the holder, once a decision has asked for it. */
  verdict?: Verdict;
}

interface Refusal {
  release: ReleaseId;
  /** Absent for a write that belongs to no known operation. */
  refused?: Operation;
  /** The request could equally be a person's own, so its repeat will go through. */
  once?: boolean;
}

export type LockRefusal =
  | (Refusal & { code: 'ReleaseBusy'; blocker: Blocker; life?: string; unstored?: boolean })
  | (Refusal & { code: 'OperationSuperseded'; revision: number; blocker?: Blocker })
  /** `hook` is set if the request was the delete of a hook, with which an uninstall begins. */
  | (Refusal & { code: 'ReleaseProtected'; protection: Protection; hook?: ObjectRef });

export type LockFinding = LockRefusal | { code: 'OperationTakenOver'; release: ReleaseId; blocker: Blocker };

export type Decision =
  /** `lock` is absent if it need not change. */
  | { outcome: 'allow'; lock?: Lock; finding?: LockFinding }
  /** The write takes the lock. `dead` is the holder that it takes it from. */
  | { outcome: 'acquire'; lock: Lock; finding?: LockFinding; dead?: Run }
  | { outcome: 'refuse'; lock?: Lock; finding: LockRefusal }
  /** Another write is being stored, or the decision depends on whether the holder lives. */
  | { outcome: 'wait' }
  | { outcome: 'needs-verdict'; holder: Run };

/** One record write in its situation. */
export interface Step extends Situation {
  write: RecordWrite;
}

export type Action = (step: Step) => Decision;

/** An action for a write whose sender is known. */
export type RunAction = (step: Step, run: Run) => Decision;

export const allow: Action = () => ({ outcome: 'allow' });

/** The run that this write begins. */
export function newRun({ write, history: { head, deployed }, now }: Step, state: State): Run {
  const { target: _target, unmarked: _unmarked, ...details } = write.details ?? {};
  const operation = operationOf(write.status) ?? 'upgrade';
  const fromHead = operation === 'rollback' || head?.status === 'deployed';
  return {
    state,
    operation,
    revision: write.revision,
    attempt: write.attempt,
    caller: write.caller,
    since: now,
    seen: now,
    from: write.verb === 'create' ? undefined : write.old.status,
    base: (fromHead ? head : (deployed ?? head))?.revision,
    byNelm: isOpenedByNelm(write) || undefined,
    ...details,
  };
}

/** What a run is told whose requests come too late, or whose uninstall was refused. */
export function lateRefusal(release: ReleaseId, run: Run, lock: Lock): LockRefusal {
  const { operation: refused, revision, blocker, protection } = run;
  if (protection) return { code: 'ReleaseProtected', release, refused, protection };
  const holder = holderOf(lock);
  if (blocker && blocker.since === holder?.since) return { code: 'ReleaseBusy', release, refused, blocker };
  return { code: 'OperationSuperseded', release, refused, revision, blocker: holder && blockerOf(holder) };
}

/** Refuses a write. Helm ignores a refused `uninstalling` and goes on to delete, so that run is remembered. */
export function refuse(step: Step, finding: LockRefusal): Decision {
  const { write, lock, now } = step;
  if (write.status !== 'uninstalling' || !write.stamps.deleted) return { outcome: 'refuse', lock, finding };
  const blocker = finding.code === 'ReleaseBusy' ? finding.blocker : undefined;
  const protection = finding.code === 'ReleaseProtected' ? finding.protection : undefined;
  const run = { ...newRun(step, 'refused'), until: now + FENCE_TIME, blocker, protection };
  return { outcome: 'refuse', lock: remember(lock, run), finding };
}

export function busy({ write, verdict }: Step, holder: Run): LockRefusal {
  return {
    code: 'ReleaseBusy',
    release: write.release,
    refused: write.verb === 'delete' ? undefined : operationOf(write.status),
    blocker: blockerOf(holder),
    life: verdict?.reason,
    unstored: holder.state === 'starting' || undefined,
  };
}

export function refuseAsBusy(step: Step, holder: Run): Decision {
  return refuse(step, busy(step, holder));
}

/** Refuses a write that was prepared from records that have changed since. */
export function refuseAsStale(step: Step): Decision {
  const late = lateRefusal(step.write.release, newRun(step, 'fenced'), step.lock);
  return refuse(step, {
    ...late,
    refused: step.write.verb === 'create' || step.write.status === 'uninstalling' ? late.refused : undefined,
  });
}
