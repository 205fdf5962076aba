import type { KubeObject } from '../helm/object.js';
import { operationOf, type Revision } from '../helm/record.js';
import type { RecordWrite } from '../lock/events.js';
import { isHolder, type Lock } from '../lock/state.js';

// Record writes that the table would allow anyway. Knowing that early saves reads of the payload, Lease and head.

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
