import { describeObject } from '../helm/object.js';
import { RECOVERED } from '../helm/payload.js';
import type { Revision } from '../helm/record.js';
import { describeCaller } from '../lock/caller.js';
import type { Run, Verdict } from '../lock/state.js';
import { HEARTBEAT_LOST, READY_SILENCE } from '../lock/timers.js';
import { formatDuration } from '../policy/duration.js';
import type { Policy } from '../policy/policy.js';
import type { Settings } from '../policy/settings.js';
import type { RunningHook } from './evidence.js';
import type { PodFate } from './pod.js';

export interface Evidence {
  /** Someone asked for the unlock. `by` is absent if no replica saw who. */
  forced?: { by?: string };
  /** When the holder's `helm-guard run` last sent a heartbeat, if it sends any. */
  heartbeat?: number;
  pod?: PodFate;
  /** The oldest of its hooks that are running. */
  hook?: RunningHook;
  /** A hook has failed after which Helm exits and leaves its record open. */
  hookFailed?: boolean;
  /** Objects that Helm could be waiting for, those of unknown readiness included. Absent if not looked at. */
  unready?: number;
  /** The holder's last write, or the release's last progress. */
  lastSign: number;
}

export function forcedBy(who: string | undefined): Verdict {
  return { dead: true, cause: 'forced', reason: `an unlock was requested${who ? ` by ${who}` : ''}` };
}

/** What `helm history` shows for a recovered revision. */
export function failureDescription({ operation, caller }: Run, reason: string): string {
  return `${RECOVERED} the ${operation} by ${describeCaller(caller)} did not finish; ${reason}`;
}

/** Why a dead operation's record is left, if it is. An unlock is a person's word, so it overrides the policy. */
export function whyLeft(
  { mode, recover }: Policy,
  { recovery }: Settings,
  forced: boolean,
): string | undefined {
  if (!recovery) return 'because recovery is turned off';
  if (forced) return undefined;
  if (mode !== 'enforce') return `because the mode is ${mode}`;
  return recover === 'manual' ? 'because recover is manual' : undefined;
}

export function lastSignOf(holder: Run, head: Revision): number {
  return Math.max(holder.seen, head.written, holder.progress?.at ?? 0);
}

/** The least silence after which a holder can be dead without its pod showing it. */
export function shortestSilence(staleAfter: number): number {
  return Math.min(READY_SILENCE, staleAfter);
}

const POD_REASONS = {
  gone: 'its pod is gone',
  finished: 'its pod has finished',
  restarted: "its pod's containers have restarted or ended",
};

function judgeHeartbeat(silence: number): Verdict {
  const age = formatDuration(silence);
  return silence < HEARTBEAT_LOST
    ? { dead: false, cause: 'heartbeat', reason: `its last heartbeat was ${age} ago` }
    : { dead: true, cause: 'heartbeat-lost', reason: `its heartbeat stopped ${age} ago` };
}

/** When a holder will count as dead if nothing changes. Nothing while a hook or a heartbeat keeps it alive. */
export function deadAt(
  { hook, heartbeat, unready, lastSign }: Evidence,
  staleAfter: number,
): number | undefined {
  if (hook || heartbeat !== undefined) return undefined;
  return lastSign + (unready === 0 ? shortestSilence(staleAfter) : staleAfter);
}

/** Is the holder dead? */
export function judge(evidence: Evidence, staleAfter: number, now: number): Verdict {
  const { forced, hook, heartbeat } = evidence;
  if (forced) return forcedBy(forced.by);
  if (hook) {
    const reason = `a hook is still running: ${describeObject(hook.ref)}, for ${formatDuration(now - hook.since)}`;
    return { dead: false, cause: 'hook', reason };
  }
  if (heartbeat !== undefined) return judgeHeartbeat(now - heartbeat);
  if (evidence.pod && evidence.pod !== 'alive')
    return { dead: true, cause: 'pod', reason: POD_REASONS[evidence.pod] };
  if (evidence.hookFailed) return { dead: true, cause: 'failed-hook', reason: 'one of its hooks failed' };
  const silence = now - evidence.lastSign;
  const age = formatDuration(silence);
  if (evidence.unready === 0 && silence >= shortestSilence(staleAfter)) {
    return { dead: true, cause: 'ready', reason: `it was silent for ${age} with nothing left to wait for` };
  }
  if (evidence.unready !== undefined && silence >= staleAfter) {
    return { dead: true, cause: 'stale', reason: `it was silent and nothing made progress for ${age}` };
  }
  const waiting = evidence.unready ? `, and it may be waiting for ${evidence.unready} object(s)` : '';
  return { dead: false, cause: 'recent', reason: `its last sign of life was ${age} ago${waiting}` };
}
