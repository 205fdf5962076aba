import { describe, expect, it } from 'vitest';
import { callerOf } from '../../src/lock/caller.js';
import { judge, podFate, type ContainerStatus, type Evidence, type Pod } from '../../src/liveness/verdict.js';
import type { Holder } from '../../src/lock/state.js';

const MINUTE = 60_000;

describe('judge', () => {
  it.each<[Partial<Evidence>, number, boolean, string]>([
    [{ forced: true, runningHooks: 1 }, 0, true, 'forced'],
    [{ runningHooks: 1, pod: 'gone', unready: 0 }, 99 * MINUTE, false, 'hook'],
    [{ pod: 'gone' }, 0, true, 'pod'],
    [{ pod: 'finished' }, 0, true, 'pod'],
    [{ pod: 'restarted' }, 0, true, 'pod'],
    [{ rollbackHookFailed: true }, 0, true, 'failed-hook'],
    [{ rollbackHookFailed: true, runningHooks: 1 }, 0, false, 'hook'],
    [{ unready: 0 }, 2 * MINUTE - 1, false, 'recent'],
    [{ unready: 0, pod: 'alive' }, 2 * MINUTE, true, 'ready'],
    [{ unready: 1 }, 30 * MINUTE - 1, false, 'recent'],
    [{ unready: 1 }, 30 * MINUTE, true, 'stale'],
    [{}, 99 * MINUTE, false, 'recent'],
    [{ unready: 0 }, -99 * MINUTE, false, 'recent'],
  ])('%j after %i ms of silence: dead is %s, for %s', (evidence, silence, dead, cause) => {
    expect(judge({ runningHooks: 0, lastSign: 0, ...evidence }, 30 * MINUTE, silence)).toMatchObject({
      dead,
      cause,
    });
  });

  it('waits no longer than stale-after for a ready release', () => {
    expect(judge({ runningHooks: 0, lastSign: 0, unready: 0 }, 5000, 5000).cause).toBe('ready');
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
  const holder: Holder = { operation: 'upgrade', revision: 2, attempt: '', since: 0, seen: 0, caller };
  const running = (name: string, restartCount = 0): ContainerStatus => ({
    name,
    restartCount,
    state: { running: {} },
  });
  const pod = (status: Pod['status']): Pod => ({ metadata: { uid: '1' }, status });

  it.each<[string, Pod | undefined, string]>([
    ['no pod', undefined, 'gone'],
    ['another pod of its name', { metadata: { uid: '2' } }, 'gone'],
    ['a failed pod', pod({ phase: 'Failed' }), 'finished'],
    ['one restart of two', pod({ containerStatuses: [running('a', 1), running('b')] }), 'alive'],
    ['a running init container', pod({ initContainerStatuses: [running('a')] }), 'alive'],
    ['a restart and a stop', pod({ containerStatuses: [running('a', 1), { name: 'b' }] }), 'restarted'],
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

  it('proves no restart of containers that it never saw', () => {
    expect(podFate(holder, pod({ containerStatuses: [running('a', 5)] }))).toBe('alive');
  });
});
