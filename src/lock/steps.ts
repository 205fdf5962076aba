import { acquire, resume } from './begin.js';
import { lateRefusal, refuse, type Decision, type RunAction, type Step } from './decision.js';
import { suspend } from './reconcile.js';
import { CONTINUED, keyOfWrite, noteRefused, timesRefused } from './refused-once.js';
import { change, forget, holderOf, type Lock, type Run } from './state.js';
import { CLEANUP_TIME, NEXT_REQUEST } from './timers.js';

// The transitions for the later writes of a known run.

/** Notes a sign of life. This is also where a run that began during an outage becomes known. */
export const noteLife: RunAction = ({ write: { attempt, caller, details }, lock, now }, run) => {
  const known = run.caller ? {} : { caller, containers: details?.containers };
  const target = lock.target ?? details?.target;
  return { outcome: 'allow', lock: change({ ...lock, target }, run, { ...known, attempt, seen: now }) };
};

export const fail: RunAction = ({ write: { attempt, caller, old }, lock, now }, run) => {
  const cleaning = { state: 'cleaning', until: now + CLEANUP_TIME, released: old.uid } as const;
  return { outcome: 'allow', lock: change(lock, run, { ...cleaning, caller, attempt, seen: now }) };
};

/** A suspended run ends. If it is the first of two uninstalls, the second may run on after the release is gone. */
export const finish: RunAction = (step, run) => {
  const {
    write,
    lock,
    history: { head, deployed },
    now,
  } = step;
  const second = holderOf(lock);
  if (write.verb === 'update' && !second) return resume(step, run);
  if (write.revision !== head?.revision) return { outcome: 'allow' };
  // A purge deletes the head last. While another revision is deployed, this could be an upgrade that prunes.
  const rest = write.verb === 'delete' && deployed && deployed !== head ? lock : forget(lock, run);
  return { outcome: 'allow', lock: second ? suspend(rest, second, now, head) : rest };
};

function refuseWith({ write, lock }: Step, run: Run, next?: Lock): Decision {
  return { outcome: 'refuse', lock: next, finding: lateRefusal(write.release, run, lock) };
}

/** Helm ignores this refusal and goes on. The lock notes that of an install, whose clean-up may come next. */
export const refuseLate: RunAction = (step, run) => {
  const firstSign = run.operation === 'install' && !timesRefused(run, CONTINUED);
  return refuseWith(step, run, firstSign ? noteRefused(step.lock, [run], CONTINUED) : undefined);
};

/** Helm exits after this write. Only Helm 4's uninstall goes on, to supersede every deployed revision. */
export const refuseEnd: RunAction = (step, run) => {
  const ending = change(step.lock, run, { state: 'refused', until: step.now + NEXT_REQUEST });
  return refuseWith(step, run, run.operation === 'uninstall' ? ending : forget(step.lock, run));
};

/** An install that reports its failure is not atomic, and exits. An upgrade or rollback goes on to clean up. */
export const refuseFail: RunAction = (step, run) => {
  const failing = change(step.lock, run, {
    state: 'failing',
    seen: step.now,
    until: step.now + NEXT_REQUEST,
  });
  return refuseWith(step, run, run.operation === 'install' ? forget(step.lock, run) : failing);
};

/** The write carries no stamp of its sender, so it could equally be another command under the same credential. */
export const refuseOnce: RunAction = (step, run) => {
  const { write, lock } = step;
  // A fenced run may be dead. Unless the refusal counted for all of them, a person would be refused once for each.
  const alike = lock.runs.filter(({ state, caller }) => state === 'fenced' && caller?.id === write.caller.id);
  const noted = noteRefused(lock, [run, ...(run.state === 'fenced' ? alike : [])], keyOfWrite(write));
  return refuse({ ...step, lock: noted }, { ...lateRefusal(write.release, run, lock), once: true });
};

/** A fenced run's atomic clean-up looks like a person's command. Helm tries it once, so it is refused once. */
export const refuseCleanup: RunAction = (step, run) => {
  if (run.attempt === step.write.attempt) return refuseLate(step, run);
  const decision = acquire(step);
  const { old } = step.write;
  // Removing a reinstall that failed destroys nothing that anyone was told had worked. That is taken for a
  // person's wish, unless the fenced run has shown that it is alive.
  const reinstall = old.revision === 1 && old.stamps.lastDeployed !== run.attempt && !old.stamps.deleted;
  const silent = !timesRefused(run, CONTINUED);
  const harmless = run.operation === 'install' && silent && reinstall && old.status === 'failed';
  // A request that is refused anyway must not use up the one refusal.
  return decision.outcome === 'acquire' && !harmless ? refuseOnce(step, run) : decision;
};
