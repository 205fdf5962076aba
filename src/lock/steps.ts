import { attemptOf } from '../helm/payload.js';
import { resume } from './begin.js';
import { lateRefusal, type Action, type Decision, type Step } from './decision.js';
import { suspend } from './reconcile.js';
import { noteRecordRefused } from './roles.js';
import { change, holderOf, type Run } from './state.js';
import { CLEANUP_TIME, NEXT_REQUEST } from './timers.js';

// The transitions for the later writes of a known run.

/** Notes a sign of life. This is also where a run that began during an outage becomes known. */
export const carryOn: Action = ({ write, lock, run, now }) => {
  const known = run?.caller ? {} : { caller: write.caller, containers: write.details?.containers };
  const attempt = attemptOf(write.status, write.stamps);
  const target = lock.target ?? write.details?.target;
  return { outcome: 'allow', lock: change({ ...lock, target }, run, { ...known, attempt, seen: now }) };
};

export const fail: Action = ({ write, lock, run, now }) => {
  const cleaning = { state: 'cleaning', until: now + CLEANUP_TIME, released: write.old.uid } as const;
  const attempt = attemptOf(write.status, write.stamps);
  return {
    outcome: 'allow',
    lock: change(lock, run, { ...cleaning, caller: write.caller, attempt, seen: now }),
  };
};

/** A suspended run ends. If it is the first of two uninstalls, the second may run on after the release is gone. */
export const finish: Action = (step) => {
  const { write, lock, run, history, now } = step;
  if (write.verb === 'delete' && write.revision !== history.head?.revision) return { outcome: 'allow' };
  const second = holderOf(lock);
  if (second) return { outcome: 'allow', lock: suspend(change(lock, run), second, now, history.head) };
  return write.verb === 'delete' ? { outcome: 'allow', lock: change(lock, run) } : resume(step);
};

/** Refuses a late write, and moves its run on. A run for which `next` gives nothing is forgotten. */
function refuseAnd({ write, lock, run }: Step, next: (run: Run) => Partial<Run> | undefined): Decision {
  if (!run) return { outcome: 'allow' };
  return {
    outcome: 'refuse',
    lock: change(lock, run, next(run)),
    finding: lateRefusal(write.release, run, lock),
  };
}

export const refuseLate: Action = ({ write, lock, run }) =>
  run ? { outcome: 'refuse', finding: lateRefusal(write.release, run, lock) } : { outcome: 'allow' };

/** Helm exits after this write. Only Helm 4's uninstall goes on, to supersede every deployed revision. */
export const refuseEnd: Action = (step) => {
  const next = { state: 'refused', until: step.now + NEXT_REQUEST } as const;
  return refuseAnd(step, (run) => (run.operation === 'uninstall' ? next : undefined));
};

/** An install that reports its failure is not atomic, and exits. An upgrade or rollback goes on to clean up. */
export const refuseFail: Action = (step) => {
  const next = { state: 'failing', seen: step.now, until: step.now + NEXT_REQUEST } as const;
  return refuseAnd(step, (run) => (run.operation === 'install' ? undefined : next));
};

/** The write carries no stamp of its sender, so it could equally be another command under the same credential. */
export const refuseOnce: Action = ({ write, lock, run }) => {
  if (!run) return { outcome: 'allow' };
  const finding = { ...lateRefusal(write.release, run, lock), once: true };
  return { outcome: 'refuse', lock: noteRecordRefused(lock, run, write), finding };
};
