import { operationOf } from '../helm/record.js';
import { newRun, refuse, refuseAsBusy, refuseAsStale } from './decision.js';
import type { Action, Decision, LockFinding, RunAction, Step } from './decision.js';
import { isFromBackup, isOpenedByNelm, isStale } from './events.js';
import { fenceOvertaken, suspend } from './reconcile.js';
import { blockerOf, change, forget, holderOf, isActive, remember, type Lock, type Run } from './state.js';
import { FENCE_TIME, RACE_WAIT } from './timers.js';
import { addUnmarked } from './unmarked.js';

// The transitions that take the lock.

/** Gives the lock to a run, and fences the runs that it overtakes. */
function take(step: Step, lock: Lock, run = newRun(step, 'starting')): Decision & { outcome: 'acquire' } {
  const target = step.write.details?.target ?? lock.target;
  const informed = addUnmarked({ ...lock, target }, step.write.details?.unmarked);
  return { outcome: 'acquire', lock: fenceOvertaken(remember(informed, run), step.history.head) };
}

/** Whether this create and the holder's are two records of one restore. */
function isSameRestore(holder: Run, { write, now }: Step): boolean {
  const same = write.verb === 'create' && holder.caller?.id === write.caller.id;
  return same && isFromBackup(holder.attempt, holder.since) && isFromBackup(write.stamps.lastDeployed, now);
}

export function takenOver({ write, verdict }: Step, holder: Run): LockFinding | undefined {
  if (verdict?.dead) return undefined;
  return { code: 'OperationTakenOver', release: write.release, blocker: blockerOf(holder) };
}

/**
 * Nelm leaves its record open when it times out. It begins only while its own lock is free, so its earlier run has
 * ended, and only a hook of that run can still be at work.
 */
function followsNelm({ write, verdict }: Step, holder: Run): boolean {
  return holder.byNelm === true && isOpenedByNelm(write) && verdict?.cause !== 'hook';
}

/** One operation per release: another run has the lock, and this one gets it only if that is safe. */
function contend(step: Step, holder: Run): Decision {
  const { write, lock, now, verdict } = step;
  const repeats = write.status === 'uninstalling' && holder.operation === 'uninstall';
  if (holder.state === 'starting' && now - holder.since < RACE_WAIT) return { outcome: 'wait' };
  if (isSameRestore(holder, step)) return take(step, forget(lock, holder));
  if (holder.state === 'starting' && !repeats) {
    // The API server stores at most one of two creates of a revision, so both may be admitted.
    const sameName = write.verb === 'create' && !holder.from && holder.revision === write.revision;
    return sameName ? take(step, lock) : refuseAsBusy(step, holder);
  }
  if (!verdict) return { outcome: 'needs-verdict', holder };
  const taken = take(step, suspend(lock, holder, now, undefined, verdict));
  if (repeats) return { ...taken, finding: takenOver(step, holder) };
  if (verdict.dead) return { ...taken, dead: holder };
  return followsNelm(step, holder) ? taken : refuseAsBusy(step, holder);
}

/** Takes the lock if it is free or its holder is dead. */
export const acquire: Action = (step) => {
  const { write, lock, history } = step;
  const holder = holderOf(lock);
  // The write is out of date: an uninstall read an earlier head, or `install --replace` read a failed head
  // that has since deployed.
  const outdated =
    write.verb === 'update'
      ? isStale(write) || write.revision < (history.head?.revision ?? 0)
      : write.status === 'pending-install' && history.head?.status === 'deployed';
  if (outdated) return holder ? refuseAsBusy(step, holder) : refuseAsStale(step);
  return holder ? contend(step, holder) : take(step, lock);
};

/** A new operation, which protection may refuse. */
export const begin: Action = (step) => {
  const { release, protection, status } = step.write;
  return protection
    ? refuse(step, { code: 'ReleaseProtected', release, refused: operationOf(status), protection })
    : acquire(step);
};

/** With --atomic, a failed install goes on to its uninstall, and a failed upgrade to its rollback. */
export const nextOperation: RunAction = (step, run) => acquire({ ...step, lock: forget(step.lock, run) });

/** The holder begins its atomic uninstall. Any other Begin of the holder is a write that is seen again. */
export const beginAgain: RunAction = (step, run) => {
  const { write, lock, now } = step;
  if (run.operation !== operationOf(write.status)) return nextOperation(step, run);
  return { outcome: 'allow', lock: change(lock, run, { attempt: write.attempt, seen: now }) };
};

/** A suspended run takes the lock back, so that it cannot race a successor while it finishes. */
export const resume: RunAction = (step, run) => {
  const { write, lock, history, now } = step;
  // The holder can only be a repeated uninstall, which runs on beside this one.
  if (holderOf(lock)) return { outcome: 'allow' };
  const own = write.revision === run.revision;
  return take(step, forget(lock, run), {
    ...run,
    state: 'starting',
    attempt: own ? write.attempt : run.attempt,
    caller: write.caller,
    seen: now,
    from: write.verb === 'create' ? undefined : history.head?.status,
    until: undefined,
    released: undefined,
  });
};

/** A record at or below the head. An open one is a restore, or the first write of a run that lost a race. */
export const restore: Action = (step) => {
  const { write, lock, history, now } = step;
  const holder = holderOf(lock);
  if (!operationOf(write.status) || write.byHand || isFromBackup(write.stamps.lastDeployed, now))
    return { outcome: 'allow' };
  if (holder) return refuseAsBusy(step, holder);
  // A late upgrade numbers its atomic rollback after its own revision, which may have been pruned since.
  const isLateUpgrade = (run: Run): boolean =>
    !isActive(run) && run.operation === 'upgrade' && run.caller?.id === write.caller.id;
  if (write.status === 'pending-rollback' && lock.runs.some(isLateUpgrade)) return refuseAsStale(step);
  // If the revision exists, the API server rejects the create. If it was pruned, the create succeeds below
  // the head, so its run is fenced.
  if (history.revision(write.revision)) return { outcome: 'allow' };
  return { outcome: 'allow', lock: remember(lock, { ...newRun(step, 'fenced'), until: now + FENCE_TIME }) };
};
