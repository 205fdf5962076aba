import { command, helmCommand } from '../../findings/commands.js';
import { STORM_REVISION, stormInterval } from '../../helm/churn.js';
import type { ObjectRef } from '../../helm/object.js';
import type { Owner } from '../../helm/ownership.js';
import { RECORD_LIMIT, type ReleaseId } from '../../helm/record.js';
import type { History } from '../../cluster/record-index.js';
import type { CliContext } from './context.js';
import type { Verdict } from '../../lock/state.js';
import { formatDuration } from '../../policy/duration.js';
import { describeOperation, openOperation, type OpenOperation } from './open-operation.js';
import { describeLiveState, readLiveState, type LiveState } from './scan-deployed.js';

export interface Issue {
  release: Owner;
  problem:
    | 'stuck'
    | 'busy'
    | 'several-deployed'
    | 'unreadable'
    | 'storm'
    | 'near-size-limit'
    | 'contested'
    | 'orphan';
  detail: string;
  fix?: string;
  verdict?: Verdict;
  object?: ObjectRef;
}

const NEAR_LIMIT = 0.8 * RECORD_LIMIT;

function judgeOpen(open: OpenOperation, history: string): Omit<Issue, 'release'> {
  const { id, verdict, controller } = open;
  if (!verdict.dead)
    return {
      problem: 'busy',
      detail: `${describeOperation(open)}; enforce would refuse other operations`,
      verdict,
    };
  const fix = controller ? history : command('helm-guard', 'unlock', id.name, '-n', id.namespace);
  const fate = controller ? `it is left to ${controller}` : 'enforce would mark it failed';
  return { problem: 'stuck', detail: `${describeOperation(open)}; ${fate}`, verdict, fix };
}

function judgeDeployed(
  id: ReleaseId,
  revisions: number[],
  live: LiveState,
  history: string,
): Omit<Issue, 'release'> {
  const detail = `revisions ${revisions.join(', ')} are all deployed; ${describeLiveState(live)}`;
  // A rollback supersedes every deployed revision.
  const fix = live.state === 'one' ? helmCommand(id, 'rollback', String(live.revision)) : history;
  return { problem: 'several-deployed', detail, fix };
}

/** What one release's records show to be wrong. */
export async function scanHistory(
  { id, head, revisions, deployed }: History,
  cluster: CliContext,
): Promise<Issue[]> {
  const release = { namespace: id.namespace, name: id.name };
  const issues: Issue[] = [];
  const add = (problem: Issue['problem'], detail: string, more: Partial<Issue> = {}): void =>
    void issues.push({ release, problem, detail, ...more });
  const history = helmCommand(id, 'history', '--max', '10');

  const opened = await cluster.records.open(id, head);
  const unreadable = opened?.unreadable ?? opened?.contents?.incomplete;
  if (unreadable) add('unreadable', `revision ${head.revision}: ${unreadable}`, { fix: history });
  if (opened && opened.bytes >= NEAR_LIMIT) {
    add(
      'near-size-limit',
      `revision ${head.revision} fills ${Math.round((100 * opened.bytes) / RECORD_LIMIT)}% of its 1 MiB`,
    );
  }
  const open = await openOperation(id, head, cluster);
  if (open) issues.push({ release, ...judgeOpen(open, history) });
  if (deployed.size > 1) {
    const numbers = [...deployed].toSorted((a, b) => a - b);
    const live: LiveState =
      open?.verdict.dead === false ? { state: 'busy' } : await readLiveState(id, numbers, cluster);
    issues.push({ release, ...judgeDeployed(id, numbers, live, history) });
  }
  const interval = stormInterval(revisions, head.revision, head.created);
  if (interval !== undefined || head.revision >= STORM_REVISION) {
    const pace = interval === undefined ? '' : `, one every ${formatDuration(Math.max(interval, 1000))}`;
    add(
      'storm',
      `at revision ${head.revision}${pace}, the last ${formatDuration(Date.now() - head.created)} ago`,
      { fix: history },
    );
  }
  return issues;
}
