import { RECOVERED } from '../helm/payload.js';
import type { Revision } from '../helm/record.js';
import { describeCaller } from '../lock/caller.js';
import type { Run, Verdict } from '../lock/state.js';
import { READY_SILENCE } from '../lock/timers.js';
import { formatDuration } from '../policy/duration.js';
import type { PodFate } from './pod.js';

export interface Evidence {
  /** Someone asked for the unlock. */
  forced?: boolean;
  pod?: PodFate;
  runningHooks: number;
  /** A hook has failed after which Helm exits and leaves its record open. */
  hookFailed?: boolean;
  /** Objects that Helm could be waiting for, those of unknown readiness included. Absent if not looked at. */
  unready?: number;
  /** The holder's last write, or the release's last progress. */
  lastSign: number;
}

export const FORCED: Verdict = { dead: true, cause: 'forced', reason: 'an unlock was requested' };

/** What `helm history` shows for a recovered revision. */
export function failureDescription({ operation, caller }: Run, reason: string): string {
  return `${RECOVERED} the ${operation} by ${describeCaller(caller)} did not finish; ${reason}`;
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

/** Is the holder dead? */
export function judge(evidence: Evidence, staleAfter: number, now: number): Verdict {
  if (evidence.forced) return FORCED;
  if (evidence.runningHooks) return { dead: false, cause: 'hook', reason: 'a hook is still running' };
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
