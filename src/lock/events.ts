import { attemptOf, RECOVERED, type Stamps } from '../helm/payload.js';
import { operationOf, type ReleaseId, type Revision } from '../helm/record.js';
import type { Caller } from './caller.js';
import type { Lock, Protection, Run } from './state.js';
import { BACKUP_AGE } from './timers.js';

/** A create, update or delete of one of Helm's records. */
export interface RecordWrite {
  verb: 'create' | 'update' | 'delete';
  release: ReleaseId;
  revision: number;
  /** The status that is written, or that a deleted record had. */
  status: string;
  stamps: Stamps;
  /** The one of those stamps that names the writer's run. */
  attempt: string;
  /** What an update replaces or a delete removes. For a create, this is the new record itself. */
  old: Revision & { stamps: Stamps };
  caller: Caller;
  /** Not sent by Helm's storage, but by kubectl, `helm-guard unlock` or the like. */
  byHand: boolean;
  /** What refuses the operation that this write would begin. */
  protection?: Protection;
  /** What the lock should know if this write takes it. */
  details?: Pick<Run, 'containers' | 'adopting' | 'earlierInstallStart' | 'listsLeases'> &
    Pick<Lock, 'target' | 'unmarked'>;
}

export type RecordEvent =
  /** It opens an operation: a pending record above the head, or an open status under a new stamp. */
  | 'Begin'
  /** It writes an open status under the stored stamp, as Helm does before each hook. */
  | 'Continue'
  /** It reports success, as `deployed` or `uninstalled`. */
  | 'Deploy'
  /** It reports a failure. */
  | 'Fail'
  /** It marks a revision `superseded`. */
  | 'Supersede'
  /** Helm's storage deletes a record, to end an uninstall or to prune history. */
  | 'Purge'
  /** A person changes or deletes a record by hand. */
  | 'Takeover'
  /** It creates a record that opens nothing: one from a backup, or one whose number is taken. */
  | 'Restore'
  /** It writes a closed record back as it was read, as `helm test` and a failing upgrade do. */
  | 'Test';

export function isFromBackup(stamp: string, writtenAt: number): boolean {
  return writtenAt - Date.parse(stamp) > BACKUP_AGE;
}

/** Nelm moves `last_deployed` forward on every update. Helm never changes it. */
export function isRestamped({ stamps, old }: RecordWrite): boolean {
  return stamps.lastDeployed !== old.stamps.lastDeployed && stamps.deleted === old.stamps.deleted;
}

/** Helm describes each revision that it opens, as in "Preparing upgrade". Nelm describes none. */
export function isOpenedByNelm({ status, stamps }: RecordWrite): boolean {
  return operationOf(status) !== undefined && stamps.lastDeployed !== '' && stamps.summary === '';
}

/** Whether the writer read the record before it was replaced, uninstalled or resumed. */
export function isStale({ status, stamps, old }: RecordWrite): boolean {
  const [mine, stored] = [stamps.lastDeployed, old.stamps.lastDeployed];
  if (old.stamps.deleted && !stamps.deleted) return true;
  if (stamps.summary === RECOVERED && status === 'failed' && old.status !== 'failed') return true;
  // Helm's uninstall sets `deleted` and keeps `last_deployed`, so there any difference shows another record.
  return stamps.deleted === old.stamps.deleted ? Date.parse(mine) < Date.parse(stored) : mine !== stored;
}

function classifyUpdate({ status, stamps, old }: RecordWrite): RecordEvent {
  const sameAttempt = attemptOf(status, stamps) === attemptOf(status, old.stamps);
  // A first uninstall that sets no stamp of its own is known by its status alone.
  const unstamped = status === 'uninstalling' && !stamps.deleted && old.status !== status;
  if (operationOf(status)) return sameAttempt && !unstamped ? 'Continue' : 'Begin';
  if (status === 'superseded') return 'Supersede';
  if (status === old.status && sameAttempt && stamps.summary === old.stamps.summary) return 'Test';
  return status === 'deployed' || status === 'uninstalled' ? 'Deploy' : 'Fail';
}

export function classify(write: RecordWrite, head: Revision | undefined): RecordEvent {
  if (write.verb === 'create')
    return operationOf(write.status) && write.revision > (head?.revision ?? 0) ? 'Begin' : 'Restore';
  if (write.byHand) return 'Takeover';
  return write.verb === 'delete' ? 'Purge' : classifyUpdate(write);
}
