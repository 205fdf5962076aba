import { attemptOf } from '../helm/payload.js';
import { operationOf } from '../helm/record.js';
import { lateRefusal, newRun, refuse, refuseAsBusy, refuseAsStale } from './decision.js';
import type { Action, Decision, LockFinding, Step } from './decision.js';
import { isStale } from './events.js';
import { fenceOvertaken, suspend } from './reconcile.js';
import { noteRecordRefused } from './roles.js';
import { blockerOf, change, holderOf, type Lock, type Run } from './state.js';
import { BACKUP_AGE, FENCE_TIME, RACE_WAIT } from './timers.js';

// The transitions that take the lock.

/** Gives the lock to a run, and fences the runs that it overtakes. */
function take(step: Step, lock: Lock, run = newRun(step, 'starting')): Decision & { outcome: 'acquire' } {
  const target = step.write.details?.target ?? lock.target;
  return {
    outcome: 'acquire',
    lock: fenceOvertaken({ target, runs: [...lock.runs, run] }, step.history.head),
  };
}

function isFromBackup(stamp: string, now: number): boolean {
  return now - Date.parse(stamp) > BACKUP_AGE;
}

/** Whether this create and the holder's are two records of one restore. */
function restoresBeside(holder: Run, { write, now }: Step): boolean {
  const same = write.verb === 'create' && holder.caller?.id === write.caller.id;
  return same && isFromBackup(holder.attempt, holder.since) && isFromBackup(write.stamps.lastDeployed, now);
}

export function takenOver({ write, verdict }: Step, holder: Run): LockFinding | undefined {
  if (verdict?.dead) return undefined;
  return { code: 'OperationTakenOver', release: write.release, blocker: blockerOf(holder) };
}

/** One operation per release: another run has the lock, and this one gets it only if that is safe. */
function contend(step: Step, holder: Run): Decision {
  const { write, lock, now, verdict } = step;
  const repeats = write.status === 'uninstalling' && holder.operation === 'uninstall';
  if (holder.state === 'starting' && now - holder.since < RACE_WAIT) return { outcome: 'wait' };
  if (restoresBeside(holder, step)) return take(step, change(lock, holder));
  if (holder.state === 'starting' && !repeats) {
    // The API server stores at most one of two creates of a revision, so both may be admitted.
    const sameName = write.verb === 'create' && !holder.from && holder.revision === write.revision;
    return sameName ? take(step, lock) : refuseAsBusy(step, holder);
  }
  if (!verdict) return { outcome: 'needs-verdict', holder };
  const taken = take(step, suspend(lock, holder, now, undefined, verdict));
  if (repeats) return { ...taken, finding: takenOver(step, holder) };
  return verdict.dead ? { ...taken, dead: holder } : refuseAsBusy(step, holder);
}

/** Takes the lock if it is free or its holder is dead. */
export const acquire: Action = (step) => {
  const { write, lock, history } = step;
  const holder = holderOf(lock);
  // An uninstall has read an earlier head, or `install --replace` a failed one whose run has since finished.
  const outdated =
    write.verb === 'update'
      ? isStale(write) || write.revision < (history.head?.revision ?? 0)
      : write.status === 'pending-install' && history.head?.status === 'deployed';
  if (outdated) return holder ? refuseAsBusy(step, holder) : refuseAsStale(step);
  return holder ? contend(step, holder) : take(step, lock);
};

/** A failed upgrade has finished its clean-up, and goes on to its atomic rollback. */
export const rollBack: Action = (step) => acquire({ ...step, lock: change(step.lock, step.run) });

/** The holder's install turns into its atomic uninstall. Any other Begin of the holder is a write seen again. */
export const beginAgain: Action = (step) => {
  const { write, lock, run, now } = step;
  if (run?.operation !== operationOf(write.status)) return acquire({ ...step, lock: change(lock, run) });
  const attempt = attemptOf(write.status, write.stamps);
  return { outcome: 'allow', lock: change(lock, run, { attempt, seen: now }) };
};

/** A suspended run takes the lock back, so that it cannot race a successor while it finishes. */
export const resume: Action = (step) => {
  const { write, lock, run, history, now } = step;
  // The holder can only be a repeated uninstall, which runs on beside this one.
  if (!run || holderOf(lock)) return { outcome: 'allow' };
  const own = write.revision === run.revision;
  return take(step, change(lock, run), {
    ...run,
    state: 'starting',
    attempt: own ? attemptOf(write.status, write.stamps) : run.attempt,
    caller: write.caller,
    seen: now,
    from: write.verb === 'create' ? undefined : history.head?.status,
    until: undefined,
    released: undefined,
  });
};

/** A fenced run's atomic clean-up looks like a person's command. Helm tries it once, so it is refused once. */
export const refuseCleanup: Action = (step) => {
  const { write, lock, run } = step;
  if (!run) return acquire(step);
  const late = lateRefusal(write.release, run, lock);
  if (run.attempt === attemptOf(write.status, write.stamps)) return { outcome: 'refuse', finding: late };
  const decision = acquire(step);
  // A request that is refused anyway must not use up the one refusal.
  if (decision.outcome !== 'acquire') return decision;
  return refuse({ ...step, lock: noteRecordRefused(lock, run, write) }, { ...late, once: true });
};

/** A record at or below the head. An open one is a restore, or the first write of a run that lost a race. */
export const restore: Action = (step) => {
  const { write, lock, history, now } = step;
  const holder = holderOf(lock);
  if (!operationOf(write.status) || write.byHand || isFromBackup(write.stamps.lastDeployed, now))
    return { outcome: 'allow' };
  if (holder) return refuseAsBusy(step, holder);
  // The API server rejects a name that is taken. If the number was pruned, the run would go on with no lock.
  if (write.revision === history.head?.revision || history.revision(write.revision))
    return { outcome: 'allow' };
  const run = { ...newRun(step, 'fenced'), until: now + FENCE_TIME };
  return { outcome: 'allow', lock: { ...lock, runs: [...lock.runs, run] } };
};
