import type { KubeObject } from '../helm/object.js';
import { operationOf, type Revision } from '../helm/record.js';
import type { RecordWrite } from '../lock/events.js';
import { isHolder, type Lock, type Run } from '../lock/state.js';

// Requests that the rules would allow anyway. Knowing that early saves reads of the payload, Lease and head.

export function changesNothing(record: KubeObject, before: KubeObject): boolean {
  const sameStatus = record.metadata.labels?.status === before.metadata.labels?.status;
  return sameStatus && record.data?.release === before.data?.release;
}

/** Every upgrade supersedes a revision, which only a late run or an open record could make wrong. */
export function supersedesRoutinely({ status }: Revision, old: Revision, cached: Lock): boolean {
  return status === 'superseded' && !operationOf(old.status) && cached.runs.every(isHolder);
}

/** Deleting old history is wrong only if a late run could be behind it. */
export function prunesHistory(write: RecordWrite, { runs }: Lock, cachedHead: Revision | undefined): boolean {
  const isOld = write.verb === 'delete' && write.revision < (cachedHead?.revision ?? 0);
  return isOld && runs.every((run) => isHolder(run) && run.revision > write.revision);
}

/** The caller's uninstall, if that is the only run in a lock. Its deletes of records and objects are all allowed. */
export function soleUninstall({ runs: [run, ...others] }: Lock, callerId: string): Run | undefined {
  const uninstalls = run && isHolder(run) && run.operation === 'uninstall' && run.caller?.id === callerId;
  return uninstalls && !others.length ? run : undefined;
}
