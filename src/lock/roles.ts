import { attemptOf, RECOVERED } from '../helm/payload.js';
import { operationOf, type HistoryView } from '../helm/record.js';
import { isRestamped, isStale, type RecordEvent, type RecordWrite } from './events.js';
import { keyOfWrite, timesRefused } from './refused-once.js';
import { isActive, isHolder, runsOf, type Lock, type Run, type State } from './state.js';

export type Role = 'holder' | 'cleaning' | 'suspended' | 'fenced' | 'refused';

const ROLES: Record<State, Role> = {
  starting: 'holder',
  holding: 'holder',
  cleaning: 'cleaning',
  suspended: 'suspended',
  fenced: 'fenced',
  failing: 'fenced',
  refused: 'refused',
  stopped: 'refused',
};

export function roleOf(run: Run): Role {
  return ROLES[run.state];
}

function carriesStampOf(run: Run, write: RecordWrite, event: RecordEvent): boolean {
  const { revision, status, stamps, old } = write;
  const uninstalls = status.startsWith('uninstall');
  if (run.revision !== revision || (uninstalls && run.operation !== 'uninstall')) return false;
  // Only recovery writes this description, so the write is `helm test` putting back a record that it read.
  if (status === 'failed' && stamps.summary === RECOVERED) return false;
  if (run.attempt === write.attempt) return true;
  if (!isActive(run)) return false;
  if (isRestamped(write)) return run.attempt === attemptOf(old.status, old.stamps);
  // The first caller to carry on with an unknown run's record is taken to be that run.
  return !run.attempt && event !== 'Begin' && uninstalls === (run.operation === 'uninstall');
}

type CouldSend = (run: Run, write: RecordWrite, history: HistoryView) => boolean;

/** For the events that carry no stamp of their sender: whether this run, in its present state, could send it. */
const COULD_SEND: Partial<Record<RecordEvent, CouldSend>> = {
  // With --atomic, a failed install goes on to uninstall, and a failed upgrade to roll back.
  Begin: (run, { status }, history) => {
    if (status === 'uninstalling')
      return run.operation === 'install' && (isHolder(run) || run.state === 'fenced');
    // If its record is gone, its report of failure never reaches admission.
    const unheard = run.state === 'fenced' && !history.revision(run.revision);
    const failed = run.state === 'cleaning' || run.state === 'failing' || unheard;
    return status === 'pending-rollback' && run.operation === 'upgrade' && failed;
  },
  // An upgrade or rollback supersedes the revision that it started from. A rollback and an uninstall also
  // supersede every deployed one. Once a later revision is deployed, that is only what should happen anyway.
  Supersede: (run, { revision, old }, { head }) => {
    if (operationOf(old.status) || run.operation === 'install' || run.state === 'cleaning') return false;
    if (isHolder(run)) return true;
    if (old.status === 'failed') return revision === run.base && run.operation !== 'uninstall';
    const replaced = revision !== head?.revision && /^(deployed|uninstalled)$/.test(head?.status ?? '');
    return old.status === 'deployed' && !replaced && (run.operation !== 'upgrade' || revision < run.revision);
  },
  // An uninstall deletes every revision up to its own. An atomic one that finds the release uninstalled does too.
  Purge: (run, { revision }, { head }) => {
    if (run.operation === 'install') return run.state === 'fenced' && head?.status === 'uninstalled';
    return run.operation === 'uninstall' && run.state !== 'stopped' && revision <= run.revision;
  },
};

/** A late rollback of an unknown caller shows itself by superseding the deployed head, which no running Helm does. */
function supersedesSuccessor(
  { state }: Run,
  { verb, revision, status, old }: RecordWrite,
  { head }: HistoryView,
): boolean {
  const supersedes = verb === 'update' && status === 'superseded' && old.status === 'deployed';
  return state === 'fenced' && supersedes && revision === head?.revision;
}

/** Where several runs could send an event, and the order of their states does not say which did. */
const LIKELIER: Partial<Record<RecordEvent, (a: Run, b: Run) => number>> = {
  // An atomic clean-up follows its failure at once, so it comes from the run that was heard from last.
  Begin: (a, b) => b.seen - a.seen,
  // An uninstall that may finish must not be stopped halfway because of an earlier one that was refused.
  Purge: (a, b) => Number(isActive(b)) - Number(isActive(a)),
};

const STAMPED: RecordEvent[] = ['Begin', 'Continue', 'Deploy', 'Fail'];

/** The run that sent a record write: by its stamp first, and then by its caller. Nothing means a stranger. */
export function attribute(
  write: RecordWrite,
  event: RecordEvent,
  lock: Lock,
  history: HistoryView,
): Run | undefined {
  // A run has no more right than a stranger to write over a record that has moved on.
  const runs = runsOf(lock, write.caller.id).filter((run) => !isActive(run) || !isStale(write));
  const stamped = STAMPED.includes(event) ? runs.find((run) => carriesStampOf(run, write, event)) : undefined;
  const likeliest = runs.toSorted(LIKELIER[event] ?? (() => 0));
  const couldSend = (run: Run): boolean | undefined =>
    run.caller ? COULD_SEND[event]?.(run, write, history) : supersedesSuccessor(run, write, history);
  return stamped ?? likeliest.find((run) => couldSend(run) && !timesRefused(run, keyOfWrite(write)));
}
