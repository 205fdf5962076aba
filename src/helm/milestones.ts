import type { Stamps } from './payload.js';
import { operationOf, type Operation } from './record.js';

/** The start of an operation, or its end with the status that it left. */
export interface Milestone {
  operation: Operation;
  outcome: string;
}

interface Version {
  status: string;
  stamps?: Stamps;
}

function outcomeOf(operation: Operation, after: Version | undefined): string {
  if (!after) return operation === 'uninstall' ? 'uninstalled' : 'record deleted';
  // An install that goes straight on to its atomic uninstall has failed.
  return operationOf(after.status) ? 'failed' : after.status;
}

/** What a write to a record starts and ends. `before` is absent for a create, and `after` for a delete. */
export function milestonesOf(before: Version | undefined, after: Version | undefined): Milestone[] {
  const [was, is] = [operationOf(before?.status), operationOf(after?.status)];
  // A second uninstall of one record differs from the first only in its stamp.
  const repeats = is === 'uninstall' && before?.stamps?.deleted !== after?.stamps?.deleted;
  const ended = was && was !== is ? [{ operation: was, outcome: outcomeOf(was, after) }] : [];
  return is && (was !== is || repeats) ? [...ended, { operation: is, outcome: 'started' }] : ended;
}
