import {
  bypassCommand,
  command,
  guardCommand,
  helmCommand,
  kubectlCommand,
} from '../../findings/commands.js';
import { linesOf } from '../../findings/messages.js';
import { STORM_REVISION, stormInterval } from '../../helm/churn.js';
import type { ObjectRef } from '../../helm/object.js';
import type { Owner } from '../../helm/ownership.js';
import { RECORD_LIMIT, type ReleaseId } from '../../helm/record.js';
import type { History } from '../../cluster/record-index.js';
import type { CliContext } from './context.js';
import type { Verdict } from '../../lock/state.js';
import { formatDuration } from '../../policy/duration.js';
import { findOverdue } from '../../validators/overdue.js';
import { describeOperation, openOperation, type OpenOperation } from './open-operation.js';
import { describeLiveState, readLiveState, revisionToKeep, type LiveState } from './scan-deployed.js';

export interface Issue {
  release: Owner;
  problem:
    | 'stuck'
    | 'busy'
    | 'overdue'
    | 'several-deployed'
    | 'unreadable'
    | 'storm'
    | 'near-size-limit'
    | 'contested'
    | 'missing'
    | 'unserved'
    | 'leftover'
    | 'orphan';
  detail: string;
  fix?: string;
  verdict?: Verdict;
  object?: ObjectRef;
}

/** A loop that has been stopped is no longer a finding, however many revisions it made. */
const STORM_OVER = 3_600_000;
const NEAR_LIMIT = 0.8 * RECORD_LIMIT;

function judgeOpen(open: OpenOperation): Omit<Issue, 'release'> {
  const { id, head, holder, verdict, controller, policy } = open;
  const overdue = verdict.dead ? undefined : findOverdue(id, holder, open, policy.staleAfter, Date.now());
  if (overdue) {
    const detail = linesOf(overdue, Date.now())[0]?.replace(/^\S+ |\.$/g, '') ?? '';
    const fix =
      overdue.code === 'HookOverdue' ? kubectlCommand('delete', overdue.hook) : guardCommand('status', id);
    return { problem: 'overdue', detail, verdict, fix };
  }
  if (!verdict.dead)
    return {
      problem: 'busy',
      detail: `${describeOperation(open)}; enforce would refuse other operations`,
      verdict,
    };
  const fix = controller ? bypassCommand(id, head.revision) : guardCommand('unlock', id);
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
  const fix = revisionToKeep(live) ? guardCommand('repair', id) : history;
  return { problem: 'several-deployed', detail, fix };
}

function findStorm({ id, head, revisions }: History): Omit<Issue, 'release'>[] {
  const [interval, age] = [stormInterval(revisions, head.revision, head.created), Date.now() - head.created];
  if (age >= STORM_OVER || (interval === undefined && head.revision < STORM_REVISION)) return [];
  const pace = interval === undefined ? '' : `, one every ${formatDuration(Math.max(interval, 1000))}`;
  const detail = `at revision ${head.revision}${pace}, the last ${formatDuration(age)} ago; stop whatever upgrades it, which the Events name`;
  const fix = command(
    'kubectl',
    'get',
    'events',
    '-n',
    id.namespace,
    '--field-selector=reason=RevisionStorm',
  );
  return [{ problem: 'storm', detail, fix }];
}

/** What one release's records show to be wrong. */
export async function scanHistory(history: History, cluster: CliContext): Promise<Issue[]> {
  const { id, head, deployed } = history;
  const release = { namespace: id.namespace, name: id.name };
  const issues: Issue[] = [];
  const add = (problem: Issue['problem'], detail: string, more: Partial<Issue> = {}): void =>
    void issues.push({ release, problem, detail, ...more });
  const showHistory = helmCommand(id, 'history', '--max', '10');

  const opened = await cluster.records.open(id, head);
  const unreadable = opened?.unreadable ?? opened?.contents?.incomplete;
  if (unreadable) add('unreadable', `revision ${head.revision}: ${unreadable}`, { fix: showHistory });
  if (opened && opened.bytes >= NEAR_LIMIT) {
    add(
      'near-size-limit',
      `revision ${head.revision} fills ${Math.round((100 * opened.bytes) / RECORD_LIMIT)}% of its 1 MiB; leave files out with .helmignore, or split the chart`,
    );
  }
  const open = await openOperation(id, head, cluster);
  if (open) issues.push({ release, ...judgeOpen(open) });
  if (deployed.size > 1) {
    const numbers = [...deployed].toSorted((a, b) => a - b);
    const live: LiveState =
      open?.verdict.dead === false ? { state: 'busy' } : await readLiveState(id, numbers, cluster);
    issues.push({ release, ...judgeDeployed(id, numbers, live, showHistory) });
  }
  return [...issues, ...findStorm(history).map((issue) => ({ release, ...issue }))];
}
