import type { ObjectRef } from '../helm/object.js';
import type { ReleaseId } from '../helm/record.js';
import type { Evidence } from '../liveness/verdict.js';
import { blockerOf, type Blocker, type Run } from '../lock/state.js';
import { reportedSilence } from '../lock/timers.js';

/** An operation that is not known to be dead, but that someone should look at. */
export type Overdue = { release: ReleaseId; blocker: Blocker } & (
  | { code: 'HookOverdue'; hook: ObjectRef; since: number }
  | { code: 'OperationSilent'; since: number; waitingFor: ObjectRef[] }
);

export function findOverdue(
  release: ReleaseId,
  holder: Run,
  { evidence, waitingFor }: { evidence: Evidence; waitingFor: ObjectRef[] },
  staleAfter: number,
  now: number,
): Overdue | undefined {
  const { hook, lastSign, unready } = evidence;
  const facts = { release, blocker: blockerOf(holder) };
  if (hook)
    return now - hook.since >= staleAfter
      ? { code: 'HookOverdue', ...facts, hook: hook.ref, since: hook.since }
      : undefined;
  // Until its objects have been read, it may be making progress that nobody has seen.
  const silent = unready !== undefined && now - lastSign >= reportedSilence(staleAfter);
  return silent ? { code: 'OperationSilent', ...facts, since: lastSign, waitingFor } : undefined;
}
