import type { Run } from '../lock/state.js';
import { STATUS_LAG, TIMESTAMP_STEP } from '../lock/timers.js';

interface ContainerState {
  running?: { startedAt?: string };
  terminated?: { exitCode?: number };
}

export interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod {
  metadata: { uid?: string };
  spec?: { containers?: { name: string }[]; initContainers?: { name: string }[] };
  status?: {
    phase?: string;
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export type PodFate = 'gone' | 'finished' | 'restarted' | 'alive';

function hasFinished({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

function statusOf({ status }: Pod, name: string): ContainerStatus {
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return all.find((found) => found.name === name) ?? { name };
}

function hasStopped({ state, lastState }: ContainerStatus): boolean {
  return !state?.running && Boolean(state?.terminated ?? lastState?.terminated);
}

/**
 * The containers that could be running a Helm that begins now, each with the restart count that it would
 * have. The status lags, so one that is shown as waiting may have started. A token can outlive its pod's
 * containers, and then the pod says nothing about the run.
 */
export function possibleContainers(pod: Pod | undefined): Record<string, number> | undefined {
  if (!pod || hasFinished(pod)) return undefined;
  const statuses = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])]
    .map(({ name }) => statusOf(pod, name))
    .filter((status) => !(isInit(pod, status.name) && status.state?.terminated?.exitCode === 0));
  return Object.fromEntries(statuses.map((s) => [s.name, (s.restartCount ?? 0) + Number(hasStopped(s))]));
}

function isInit({ spec }: Pod, name: string): boolean {
  return spec?.initContainers?.some((container) => container.name === name) ?? false;
}

function fateOf(status: ContainerStatus, restarts: number, since: number): 'unstarted' | 'running' | 'ended' {
  const count = status.restartCount ?? 0;
  if (!status.state?.running) return count >= restarts && hasStopped(status) ? 'ended' : 'unstarted';
  // A restart that was reported late came before the operation, so that container may be running it.
  const lead = since - Date.parse(status.state.running.startedAt ?? '');
  return count <= restarts || (lead >= TIMESTAMP_STEP && lead < STATUS_LAG) ? 'running' : 'ended';
}

/** Any container could be the one that runs Helm, so only the end of all of them proves anything. */
export function podFate({ caller, containers = {}, since }: Run, pod: Pod | undefined): PodFate {
  // The API server stops honouring a token when its pod is deleted.
  if (!pod || pod.metadata.uid !== caller?.pod?.uid) return 'gone';
  const fates = Object.entries(containers).map(([name, restarts]) => {
    const status = statusOf(pod, name);
    return { status, restarts, fate: fateOf(status, restarts, since) };
  });
  if (!fates.length) return 'alive';
  if (hasFinished(pod)) return 'finished';
  // While an init container keeps failing, the containers after it cannot have started.
  const initFailed = fates.some(
    ({ status, restarts, fate }) =>
      isInit(pod, status.name) && fate === 'ended' && (status.restartCount ?? 0) > restarts,
  );
  const ended = fates.every(({ fate }) => fate === 'ended' || (fate === 'unstarted' && initFailed));
  return ended ? 'restarted' : 'alive';
}
