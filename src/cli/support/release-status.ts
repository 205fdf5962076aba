import { bypassCommand, guardCommand, helmCommand, kubectlCommand } from '../../findings/commands.js';
import { describeBlocker, describeObjects, describeProtection } from '../../findings/messages.js';
import type { ReleaseId, Revision } from '../../helm/record.js';
import { deadAt, whyLeft } from '../../liveness/verdict.js';
import { isFenced } from '../../lock/fences.js';
import { blockerOf, holderOf, type Lock } from '../../lock/state.js';
import { HEARTBEAT_LOST, HEARTBEAT_RECHECK } from '../../lock/timers.js';
import { formatDuration } from '../../policy/duration.js';
import type { Policy } from '../../policy/policy.js';
import type { Settings } from '../../policy/settings.js';
import { findOverdue } from '../../validators/overdue.js';
import { restrictionsOn, type Restriction } from '../../validators/protection.js';
import type { OpenOperation } from './open-operation.js';

/** What was read about one release. `head` is absent if it has no records, or if the caller may not read them. */
export interface Facts {
  id: ReleaseId;
  head?: Revision;
  lock: Lock;
  open?: OpenOperation;
  policy: Policy;
}

/** Whether helm-guard is known to be installed, and how it is set. */
export interface Installation {
  absent: boolean;
  settings: Settings;
}

/** One release's status, in words. */
export interface Status {
  release: { namespace: string; name: string };
  revision?: number;
  status?: string;
  state: 'free' | 'busy' | 'stuck';
  holder?: string;
  life?: string;
  waitsFor?: string;
  recovery?: string;
  fenced: string[];
  protectedBy: string[];
  next: { when: string; command: string }[];
}

function describeRecovery(open: OpenOperation, { absent, settings }: Installation, now: number): string {
  const { verdict, evidence, policy, controller } = open;
  if (absent) return 'never, because helm-guard is not installed';
  if (controller) return `left to ${controller}; helm-guard only releases the lock of a dead operation`;
  const why = whyLeft(policy, settings, verdict.cause === 'forced');
  if (why) return `never: its record is left ${why}`;
  if (verdict.dead) return 'now';
  if (evidence.hook) return 'not while its hook runs';
  const at = deadAt(evidence, policy.staleAfter);
  return at === undefined
    ? `about ${formatDuration(HEARTBEAT_LOST + HEARTBEAT_RECHECK)} after its heartbeat stops`
    : `in ${formatDuration(at - now)}, unless it shows life${open.holder.caller?.pod ? '; at once if its pod ends' : ''}`;
}

function nextSteps(open: OpenOperation, now: number): Status['next'] {
  const { id, head, holder, verdict, controller, policy } = open;
  if (verdict.dead && controller)
    return [{ when: `If ${controller} will not retry`, command: bypassCommand(id, head.revision) }];
  if (verdict.dead) return [{ when: 'To free it now', command: guardCommand('unlock', id) }];
  const overdue = findOverdue(id, holder, open, policy.staleAfter, now);
  return [
    ...(overdue?.code === 'HookOverdue'
      ? [{ when: 'If its hook is stuck', command: kubectlCommand('delete', overdue.hook) }]
      : []),
    { when: 'If you know that it is dead', command: guardCommand('unlock', id, '--force') },
  ];
}

function describeRestriction({ operations, except, protection }: Restriction): string {
  const allowed = [...except.users, ...except.groups.map((group) => `group ${group}`)];
  return `no ${operations.join(', ')}${allowed.length ? ` except by ${allowed.join(', ')}` : ''}: ${describeProtection(protection)}`;
}

function aboutOperation(
  { lock, open, head }: Facts,
  installation: Installation,
  now: number,
): Partial<Status> {
  // Someone who may not read the records still learns the holder from the lock's Event.
  const holder = open?.holder ?? (head ? undefined : holderOf(lock));
  if (!holder) return {};
  const held = { state: 'busy', holder: `the ${describeBlocker(blockerOf(holder), now)}` } as const;
  if (!open) return held;
  return {
    ...held,
    state: open.verdict.dead ? 'stuck' : 'busy',
    life: open.verdict.reason,
    waitsFor: describeObjects(open.waitingFor, 10) || undefined,
    recovery: describeRecovery(open, installation, now),
  };
}

export function statusOf(facts: Facts, installation: Installation, now: number): Status {
  const { id, head, lock, open, policy } = facts;
  const fenced = lock.runs
    .filter((run) => isFenced(run) && (run.until ?? 0) > now)
    .map(
      (run) =>
        `the ${describeBlocker(blockerOf(run), now)}, for another ${formatDuration((run.until ?? 0) - now)}`,
    );
  const restrictions = policy.mode === 'off' ? [] : restrictionsOn(policy, id.name, now);
  const unenforced = policy.mode === 'enforce' && !installation.absent ? '' : ' (not enforced)';
  const failed = !open && head?.status === 'failed';
  return {
    release: { namespace: id.namespace, name: id.name },
    revision: head?.revision,
    status: head?.status,
    state: 'free',
    ...aboutOperation(facts, installation, now),
    fenced,
    protectedBy: [
      ...restrictions.map((restriction) => describeRestriction(restriction) + unenforced),
      ...(policy.protectProblem ? [`ignored: ${policy.protectProblem}`] : []),
    ],
    next: [
      ...(open ? nextSteps(open, now) : []),
      ...(failed
        ? [{ when: 'To see why it failed', command: helmCommand(id, 'history', '--max', '10') }]
        : []),
      ...(fenced.length
        ? [{ when: 'If the fenced runs are dead', command: guardCommand('unlock', id, '--fence') }]
        : []),
    ],
  };
}
