import { afterEach, expect, it, vi } from 'vitest';
import { answer, type Reviewer } from '../../src/admission/answer.js';
import type { Services } from '../../src/admission/context.js';
import { parseReview } from '../../src/admission/review.js';
import { REVIEWERS } from '../../src/admission/route.js';
import { ON_THIS_THREAD } from '../../src/helm/tasks.js';
import { ApiError, type Kube } from '../../src/kube/client.js';
import { assemble } from '../../src/server/assemble.js';
import { toRecord } from '../harness/records.js';
import { reviewOf } from '../harness/reviews.js';

const info = { status: 'pending-install', last_deployed: '2025-01-01T00:00:00Z' };
const record = toRecord({ name: 'web', info, manifest: '', version: 1, namespace: 'apps' });
const review = parseReview(reviewOf('apps', record));
const ignore = (): void => undefined;

/** A replica whose API server holds nothing, and answers each read after `delay`. */
function replica(delay: number): { services: Services; writes: string[]; faults: unknown[] } {
  const [writes, faults] = [[] as string[], [] as unknown[]];
  const kube = {
    find: () => new Promise((resolve) => setTimeout(resolve, delay)),
    call: async (method: string, path: string, { body }: { body: object }) => {
      writes.push(`${method} ${path.split('/').at(-1)}`);
      return body;
    },
  };
  const failed = (_task: string, error: unknown): void => void faults.push(error);
  const reporters = {
    audit: ignore,
    failed,
    recovered: ignore,
    adopted: ignore,
    settings: ignore,
    lockChanged: ignore,
    namespaceChanged: ignore,
    logOperation: ignore,
  };
  return {
    services: assemble(
      kube as unknown as Kube,
      'helm-guard',
      ON_THIS_THREAD,
      async () => undefined,
      reporters,
    ).services,
    writes,
    faults,
  };
}

afterEach(() => void vi.useRealTimers());

it.each([
  ['takes the lock in time', 10, [], ['POST leases']],
  ['does not take the lock after its deadline', 9000, ['GuardUnavailable'], []],
])('a review %s', async (_name, delay, codes, expected) => {
  vi.useFakeTimers();
  const { services, writes } = replica(delay);
  const outcome = answer(REVIEWERS.records!, review, 8000, services);
  await vi.runAllTimersAsync();
  expect([(await outcome).findings.map(({ code }) => code), writes]).toEqual([codes, expected]);
});

const fault = new TypeError('x is undefined');

it.each<[string, Reviewer, string, unknown[]]>([
  ['an API error', () => Promise.reject(new ApiError(500, 'etcd is down')), 'GuardUnavailable', []],
  ['a fault in its own code', () => Promise.reject(fault), 'InternalError', [fault]],
  [
    'such a fault on the hot path',
    () => {
      throw fault;
    },
    'InternalError',
    [fault],
  ],
])('answers %s by the outage policy, and reports only faults', async (_name, reviewer, code, reported) => {
  const { services, faults } = replica(0);
  expect((await answer(reviewer, review, 8000, services)).findings).toMatchObject([{ code, refuse: false }]);
  expect(faults).toEqual(reported);
});
