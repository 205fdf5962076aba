import { describe, expect, it } from 'vitest';
import { podFate, possibleContainers, type ContainerStatus, type Pod } from '../../src/liveness/pod.js';
import { judge, type Evidence } from '../../src/liveness/verdict.js';
import { callerOf } from '../../src/lock/caller.js';
import type { Run } from '../../src/lock/state.js';

const MINUTE = 60_000;

const hook = { ref: { apiVersion: 'batch/v1', kind: 'Job', name: 'migrate' }, since: 0 };

describe('judge', () => {
  it.each<[Partial<Evidence>, number, boolean, string]>([
    [{ forced: {}, hook }, 0, true, 'forced'],
    [{ hook, pod: 'gone', unready: 0 }, 99 * MINUTE, false, 'hook'],
    [{ heartbeat: 99 * MINUTE, unready: 0 }, 99 * MINUTE + 11_000, false, 'heartbeat'],
    [{ heartbeat: 0, unready: 1 }, 12_000, true, 'heartbeat-lost'],
    [{ heartbeat: 0, hook }, MINUTE, false, 'hook'],
    [{ pod: 'gone' }, 0, true, 'pod'],
    [{ pod: 'finished' }, 0, true, 'pod'],
    [{ pod: 'restarted' }, 0, true, 'pod'],
    [{ hookFailed: true }, 0, true, 'failed-hook'],
    [{ hookFailed: true, hook }, 0, false, 'hook'],
    [{ unready: 0 }, 2 * MINUTE - 1, false, 'recent'],
    [{ unready: 0, pod: 'alive' }, 2 * MINUTE, true, 'ready'],
    [{ unready: 1 }, 30 * MINUTE - 1, false, 'recent'],
    [{ unready: 1 }, 30 * MINUTE, true, 'stale'],
    [{}, 99 * MINUTE, false, 'recent'],
    [{ unready: 0 }, -99 * MINUTE, false, 'recent'],
  ])('%j after %i ms of silence: dead is %s, for %s', (evidence, silence, dead, cause) => {
    expect(judge({ lastSign: 0, ...evidence }, 30 * MINUTE, silence)).toMatchObject({
      dead,
      cause,
    });
  });

  it('waits no longer than stale-after for a ready release', () => {
    expect(judge({ lastSign: 0, unready: 0 }, 5000, 5000).cause).toBe('ready');
  });
});

describe('podFate', () => {
  const caller = callerOf({
    username: 'system:serviceaccount:ci:runner',
    extra: {
      'authentication.kubernetes.io/pod-name': ['job'],
      'authentication.kubernetes.io/pod-uid': ['1'],
    },
  });
  const holder: Run = {
    state: 'holding',
    operation: 'upgrade',
    revision: 2,
    attempt: '',
    since: 0,
    seen: 0,
    caller,
  };
  const running = (name: string, restartCount = 0): ContainerStatus => ({
    name,
    restartCount,
    state: { running: {} },
  });
  const stopped = (name: string, exitCode = 1): ContainerStatus => ({
    name,
    state: { terminated: { exitCode } },
  });
  const pod = (status: Pod['status']): Pod => ({ metadata: { uid: '1' }, status });

  it.each<[string, Pod | undefined, string]>([
    ['no pod', undefined, 'gone'],
    ['another pod of its name', { metadata: { uid: '2' } }, 'gone'],
    ['a failed pod', pod({ phase: 'Failed' }), 'finished'],
    ['one restart of two', pod({ containerStatuses: [running('a', 1), running('b')] }), 'alive'],
    ['a running init container', pod({ initContainerStatuses: [running('a')] }), 'alive'],
    ['a restart and a stop', pod({ containerStatuses: [running('a', 1), stopped('b')] }), 'restarted'],
  ])('reads %s', (_name, found, fate) => {
    expect(podFate({ ...holder, containers: { a: 0, b: 0 } }, found)).toBe(fate);
  });

  it.each([
    [-3000, 'alive'],
    [0, 'restarted'],
    [3000, 'restarted'],
  ])('reads a restart that is dated %i ms from the start of the operation as %s', (offset, fate) => {
    const state = { running: { startedAt: new Date(offset).toISOString() } };
    expect(
      podFate(
        { ...holder, containers: { a: 0 } },
        pod({ containerStatuses: [{ ...running('a', 1), state }] }),
      ),
    ).toBe(fate);
  });

  const spec = { initContainers: [{ name: 'init' }], containers: [{ name: 'main' }] };
  const initializing = { initContainerStatuses: [running('init')] };
  const started = (main: ContainerStatus) => ({
    initContainerStatuses: [stopped('init', 0)],
    containerStatuses: [main],
  });
  const backingOff = { name: 'main', lastState: { terminated: {} } };

  it.each<[string, Pod['status'], Pod['status'], string]>([
    ['had finished before the run began', { phase: 'Succeeded' }, { phase: 'Succeeded' }, 'alive'],
    ['showed no status, and has finished', {}, { phase: 'Failed' }, 'finished'],
    ['showed its init container, and now its main one', initializing, started(running('main')), 'alive'],
    [
      'showed its init container, and has yet to show its main one',
      initializing,
      started({ name: 'main' }),
      'alive',
    ],
    [
      'showed its init container, and has restarted its main one',
      initializing,
      started(running('main', 1)),
      'restarted',
    ],
    [
      'has restarted its init container',
      initializing,
      { initContainerStatuses: [running('init', 1)] },
      'restarted',
    ],
    ['showed a back-off, and still does', started(backingOff), started(backingOff), 'alive'],
    ['showed a back-off, and now the next start', started(backingOff), started(running('main', 1)), 'alive'],
    [
      'showed a back-off, and has restarted twice',
      started(backingOff),
      started(running('main', 2)),
      'restarted',
    ],
  ])('reads a pod that %s', (_name, before, after, fate) => {
    const containers = possibleContainers({ ...pod(before), spec });
    expect(podFate({ ...holder, containers }, { ...pod(after), spec })).toBe(fate);
  });

  it('proves no restart of containers that it never saw', () => {
    expect(podFate(holder, pod({ containerStatuses: [running('a', 5)] }))).toBe('alive');
  });
});
