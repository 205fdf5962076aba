import { formatDuration } from '../policy/duration.js';
import type { Holder } from '../lock/state.js';

/** Helm polls every 2 s, so a living one does not sit this long before a release that is ready. */
const READY_SILENCE = 120_000;
/** How late a kubelet may report a container's start. */
const STATUS_LAG = 60_000;

export interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: { running?: { startedAt?: string } };
}

export interface Pod {
  metadata: { uid?: string };
  status?: {
    phase?: string;
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export type PodFate = 'gone' | 'finished' | 'restarted' | 'alive';

export interface Evidence {
  /** Someone asked for the unlock. */
  forced?: boolean;
  pod?: PodFate;
  runningHooks: number;
  /** Helm then exits and leaves its record pending. */
  rollbackHookFailed?: boolean;
  /** Objects that Helm could be waiting for, those of unknown readiness included. Absent if not looked at. */
  unready?: number;
  /** The holder's last write, or the release's last progress. */
  lastSign: number;
}

export interface Verdict {
  dead: boolean;
  cause: 'forced' | 'hook' | 'pod' | 'failed-hook' | 'ready' | 'stale' | 'recent';
  reason: string;
}

export const FORCED: Verdict = { dead: true, cause: 'forced', reason: 'an unlock was requested' };

/** Whether the holder is known to have ended, and so needs no fence. */
export function isCertain({ cause }: Verdict): boolean {
  return cause === 'pod' || cause === 'failed-hook';
}

function running(pod: Pod | undefined): ContainerStatus[] {
  const statuses = [...(pod?.status?.initContainerStatuses ?? []), ...(pod?.status?.containerStatuses ?? [])];
  return statuses.filter((status) => status.state?.running);
}

export function runningContainers(pod: Pod | undefined): Record<string, number> {
  return Object.fromEntries(running(pod).map((s) => [s.name, s.restartCount ?? 0]));
}

/** Any container could be the one that runs Helm, so only the end of all of them proves anything. */
export function podFate(holder: Holder, pod: Pod | undefined): PodFate {
  if (!pod || pod.metadata.uid !== holder.caller?.pod?.uid) return 'gone';
  if (pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed') return 'finished';
  const current = new Map(running(pod).map((status) => [status.name, status]));
  const survives = ([name, restarts]: [string, number]): boolean => {
    const status = current.get(name);
    // A restart that was reported late came before the operation, so that container may be its holder.
    const lead = holder.since - Date.parse(status?.state?.running?.startedAt ?? '');
    return (
      status !== undefined && ((status.restartCount ?? 0) === restarts || (lead >= 1000 && lead < STATUS_LAG))
    );
  };
  const before = Object.entries(holder.containers ?? {});
  return before.length && !before.some(survives) ? 'restarted' : 'alive';
}

/** The least silence after which a holder can be dead without its pod showing it. */
export function shortestSilence(staleAfter: number): number {
  return Math.min(READY_SILENCE, staleAfter);
}

const POD_REASONS = {
  gone: 'its pod is gone',
  finished: 'its pod has finished',
  restarted: "its pod's containers have restarted",
};

/** Is the holder dead? */
export function judge(evidence: Evidence, staleAfter: number, now: number): Verdict {
  if (evidence.forced) return FORCED;
  if (evidence.runningHooks) return { dead: false, cause: 'hook', reason: 'a hook is still running' };
  if (evidence.pod && evidence.pod !== 'alive')
    return { dead: true, cause: 'pod', reason: POD_REASONS[evidence.pod] };
  if (evidence.rollbackHookFailed)
    return { dead: true, cause: 'failed-hook', reason: 'one of its hooks failed' };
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
