import { operationOf, type HistoryView, type Operation, type Revision } from '../helm/record.js';
import { isFromBackup } from './events.js';
import { change, holderOf, isHolder, remember, type Lock, type Run, type Verdict } from './state.js';
import { CLEANUP_TIME, FENCE_TIME, STORE_LIMIT, TIMESTAMP_STEP } from './timers.js';

export function isOpenAt(run: Run, head: Revision | undefined): boolean {
  return head?.revision === run.revision && operationOf(head.status) === run.operation;
}

/** The run that gave up or lost the lock while this head was open. The head then counts as unlocked. */
export function runThatUnlocked({ runs }: Lock, head: Revision | undefined): Run | undefined {
  return runs.findLast((run) => isOpenAt(run, head) && run.released === head?.uid);
}

export function unknownHolder(head: Revision, operation: Operation): Run {
  const since = operation === 'uninstall' ? head.written : head.created;
  const seen = head.written + TIMESTAMP_STEP;
  return {
    state: 'holding',
    operation,
    revision: head.revision,
    attempt: '',
    since,
    seen,
    from: head.status,
  };
}

function suspended(now: number): Partial<Run> {
  return { state: 'suspended', until: now + FENCE_TIME };
}

/** Takes the lock from a holder. One that is known to have ended is kept only while its record is open. */
export function suspend(lock: Lock, holder: Run, now: number, head?: Revision, verdict?: Verdict): Lock {
  const ended = verdict?.cause === 'pod' || verdict?.cause === 'failed-hook';
  return change(lock, holder, { ...suspended(now), released: head?.uid, ...(ended && { until: now }) });
}

/** What the records say of a holder: it goes on, it has finished (nothing), or it has lost its record. */
function followHolder(run: Run, { head, revision }: HistoryView, now: number): Run | undefined {
  if (isOpenAt(run, head)) return { ...run, state: 'holding' };
  const passed = (head?.revision ?? 0) > run.revision;
  const status = revision(run.revision)?.status;
  if (run.state === 'starting' && passed) return undefined;
  if (run.state === 'starting' && status === run.from) {
    if (now - run.seen < STORE_LIMIT) return run;
    // Helm stops when its create fails, but it ignores a failed update.
    return run.from ? { ...run, ...suspended(now) } : undefined;
  }
  const ends = run.operation === 'uninstall' ? [undefined, 'uninstalled'] : ['deployed'];
  return [...ends, 'superseded'].includes(status) ? undefined : { ...run, ...suspended(now) };
}

/** Helm hears that its `failed` write was stored only after other webhooks have answered. */
function followCleaning(run: Run, head: Revision | undefined): Run {
  const stored = head?.revision === run.revision && head.status === 'failed' ? head.written : 0;
  return { ...run, until: Math.max(run.until ?? 0, stored + TIMESTAMP_STEP + CLEANUP_TIME) };
}

function isOvertaken(run: Run, holder: Run | undefined, head: Revision | undefined): boolean {
  if ((head?.revision ?? 0) > run.revision) return true;
  // Another uninstall has ended with --keep-history, and this one must not purge what that kept.
  if (!holder) return head?.status === 'uninstalled' && run.released !== head.uid;
  // Two uninstalls of one record may both run, since stopping either could leave the purge half done.
  return (
    run.operation !== 'uninstall' || holder.operation !== 'uninstall' || holder.revision !== run.revision
  );
}

/** Fences each suspended run that another operation has overtaken. */
export function fenceOvertaken(lock: Lock, head: Revision | undefined): Lock {
  const holder = holderOf(lock);
  const runs = lock.runs.flatMap((run): Run[] => {
    if (run.state !== 'suspended') return [run];
    if (!isOvertaken(run, holder, head)) return [holder ? { ...run, released: undefined } : run];
    // A restored record has no run. Of an unknown caller's requests, only a rollback's Supersede can be recognised.
    const recognisable = run.caller ? !isFromBackup(run.attempt, run.since) : run.operation === 'rollback';
    return recognisable ? [{ ...run, state: 'fenced', released: undefined }] : [];
  });
  return { ...lock, runs };
}

/** An open head is always locked, unless its lock was released on purpose. */
function lockOpenHead(lock: Lock, head: Revision | undefined): Lock {
  const operation = operationOf(head?.status);
  if (!head || !operation || holderOf(lock) || runThatUnlocked(lock, head)) return lock;
  const writer = lock.runs.findLast(
    (run) => run.state === 'suspended' && !run.released && isOpenAt(run, head),
  );
  if (writer) return change(lock, writer, { state: 'holding', until: undefined });
  return remember(lock, unknownHolder(head, operation));
}

/** Who asked for an unlock matters until the annotation has been served, or can no longer be stored. */
function pendingUnlock({ unlock }: Lock, head: Revision | undefined, now: number): Lock['unlock'] {
  if (!unlock || unlock.record !== head?.uid) return undefined;
  return operationOf(head.status) && (head.unlock || now - unlock.at < STORE_LIMIT) ? unlock : undefined;
}

/** Whether several creates of the head were admitted, so that only its stamp shows which one was stored. */
export function isContested({ runs }: Lock, head: Revision | undefined): boolean {
  return runs.filter((run) => isHolder(run) && run.revision === head?.revision).length > 1;
}

/**
 * Brings a stored lock in line with the records, which are the truth, and with the clock. Every decision
 * starts from this. `winner` is the head's stamp, which is needed only if the head is contested.
 */
export function reconcile(stored: Lock, history: HistoryView, now: number, winner?: string): Lock {
  const { head } = history;
  const first = stored.runs.find((run) => isHolder(run) && run.attempt === winner) ?? holderOf(stored);
  const losers = isContested(stored, head) ? stored.runs.filter((run) => isHolder(run) && run !== first) : [];
  const released = runThatUnlocked(stored, head);
  const runs = stored.runs.flatMap((run) => {
    if (isHolder(run)) return losers.includes(run) ? [] : (followHolder(run, history, now) ?? []);
    const followed = run.state === 'cleaning' ? followCleaning(run, head) : run;
    return (followed.until ?? 0) > now || run === released ? followed : [];
  });
  // Once a release is gone, its next install finds the adopted objects again.
  const unmarked = head || runs.length ? stored.unmarked : undefined;
  return fenceOvertaken(
    lockOpenHead({ ...stored, runs, unmarked, unlock: pendingUnlock(stored, head, now) }, head),
    head,
  );
}
