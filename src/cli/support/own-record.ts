import { setTimeout as sleep } from 'node:timers/promises';
import { attemptOf } from '../../helm/payload.js';
import {
  HEARTBEAT_KEY,
  operationOf,
  type Operation,
  type ReleaseId,
  type Revision,
} from '../../helm/record.js';
import { messageOf } from '../../kube/client.js';
import { RUN_HEARTBEAT } from '../../lock/timers.js';
import type { CliContext } from './context.js';
import { say } from './wait-for-release.js';

/** On the records that our Helm writes, so that we never touch another job's operation. */
export const RUN_LABEL = 'helm-guard.io/run';
/** Helm erases the heartbeat at each of its own writes, so the record is looked at more often than it is written. */
const LOOK_INTERVAL = 1000;
const REPORTED_FAILURES = 5;

/** One start of Helm. */
export interface Job {
  id: string;
  operation: Operation;
  started: number;
  ended?: number;
}

/** Whether an open head is the work of this job's Helm, its atomic rollback and uninstall included. */
export async function isOwnRecord(
  id: ReleaseId,
  head: Revision,
  job: Job,
  { records }: CliContext,
): Promise<boolean> {
  const operation = operationOf(head.status);
  const opened = operation && (await records.open(id, head));
  if (!opened || !opened.contents) return false;
  // Helm stamps an attempt by this machine's clock.
  const stamped = Date.parse(attemptOf(head.status, opened.contents.stamps));
  if (!(stamped >= job.started && stamped <= (job.ended ?? Date.now()))) return false;
  // Only installs and upgrades take labels.
  if (job.operation === 'rollback' || job.operation === 'uninstall') return operation === job.operation;
  const failed = operation === 'rollback' ? await records.revision(id, head.revision - 1) : head;
  return !!failed && (await records.open(id, failed))?.labels[RUN_LABEL] === job.id;
}

/** Rewrites the job's open record every few seconds, until `signal` fires. */
export async function sendHeartbeats(
  id: ReleaseId,
  job: Job,
  cluster: CliContext,
  signal: AbortSignal,
): Promise<void> {
  const { records } = cluster;
  const owned = new Map<string, boolean>();
  let [revision, lastBeat] = [0, 0];
  const beat = async (): Promise<void> => {
    const head = await records.head(id, revision);
    revision = head?.revision ?? 0;
    if (!head || !operationOf(head.status) || (head.sendsHeartbeat && Date.now() - lastBeat < RUN_HEARTBEAT))
      return;
    const key = `${head.uid}/${head.status}`;
    if (!owned.get(key)) owned.set(key, await isOwnRecord(id, head, job, cluster));
    if (!owned.get(key) || signal.aborted) return;
    const now = Date.now();
    await records.annotate(id, head, { [HEARTBEAT_KEY]: new Date(now).toISOString() });
    lastBeat = now;
  };
  // A beat that fails, as when Helm has just written the record, is made up for at the next look.
  let failures = 0;
  while (await sleep(LOOK_INTERVAL, true, { signal }).catch(() => false)) {
    try {
      await beat();
      failures = 0;
    } catch (error) {
      if (++failures === REPORTED_FAILURES)
        say(`cannot send the heartbeat, so this operation may be taken for dead: ${messageOf(error)}`);
    }
  }
}
