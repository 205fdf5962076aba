import { groupKind } from '../helm/object.js';
import { operationOf } from '../helm/record.js';
import { shortHash } from './caller.js';
import type { RecordWrite } from './events.js';
import type { ObjectRequest } from './object-requests.js';
import type { Lock, Run } from './state.js';

// Helm never repeats a refused request. So each refusal is noted on its run, and a repeat is someone else's.

/** A person's `kubectl delete` of this many objects can be repeated as one command. */
const MAX_NOTES = 200;

/** The note on a fenced install that has rewritten its open record, which only that run can do. */
export const CONTINUED = 'continued';

/** Identifies a write. All atomic clean-ups share one key, and so do all deletes of old history. */
export function keyOfWrite({ verb, status, old }: RecordWrite): string {
  if (verb !== 'delete') return operationOf(status) ? 'cleanup' : `supersede ${old.resourceVersion}`;
  return status === 'superseded' || status === 'failed' ? 'history' : `delete ${old.uid}`;
}

/**
 * Identifies a request for an object. The object's version is part of the key, because the API server asks
 * again when it finds that the object it showed us was out of date, and that is no repeat.
 */
export function keyOfRequest({
  verb,
  ref,
  metadata,
}: Pick<ObjectRequest, 'verb' | 'ref' | 'metadata'>): string {
  const name = (verb === 'create' && metadata.generateName) || ref.name;
  const request = `${verb} ${groupKind(ref)} ${ref.namespace}/${name} ${metadata.resourceVersion}`;
  return shortHash(request).slice(0, 8);
}

export function timesRefused({ refusedOnce = [] }: Run, key: string): number {
  return refusedOnce.filter((noted) => noted === key).length;
}

/** Notes a refusal on these runs, which may have been read from an earlier version of the lock. */
export function noteRefused(
  lock: Lock,
  runs: Run[],
  key: string,
  changes?: (run: Run) => Partial<Run>,
): Lock {
  const isAmong = ({ revision, attempt, caller }: Run): boolean =>
    runs.some((run) => run.revision === revision && run.attempt === attempt && run.caller?.id === caller?.id);
  const note = (run: Run): Run => ({
    ...run,
    ...changes?.(run),
    refusedOnce: [...(run.refusedOnce ?? []), key].slice(-MAX_NOTES),
  });
  return { ...lock, runs: lock.runs.map((run) => (isAmong(run) ? note(run) : run)) };
}
