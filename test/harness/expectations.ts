import { expect, vi } from 'vitest';
import type { Space } from './space.js';

/** The limit only ends a failing test. How fast things happen is for the benchmark to show. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 45_000): Promise<T> {
  return vi.waitFor(check, { timeout, interval: 100 });
}

/** A Helm command that succeeded, and that helm-guard had nothing to say to. */
export const QUIET = exitsQuietly(0);

export function exitsQuietly(code: number) {
  return { code, stderr: expect.not.stringContaining('helm-guard') };
}

export function refused(code: string) {
  return { code: 1, stderr: expect.stringContaining(`[helm-guard:${code}]`) };
}

export function warned(code: string) {
  return { ...refused(code), code: 0 };
}

/** A refusal that says that its repeat will go through. */
export const REFUSED_ONCE = { code: 1, stderr: expect.stringContaining('refused only once') };

/** The head is the one deployed revision, and its values are live. */
export async function expectDeployed(space: Space, marker: string): Promise<void> {
  const statuses = await space.statuses('web');
  expect(statuses.filter((status) => status === 'deployed')).toHaveLength(1);
  expect([statuses.at(-1), await space.marker('web')]).toEqual(['deployed', marker]);
}

export async function expectRecovered(space: Space, release: string, reason: RegExp): Promise<void> {
  await eventually(async () => expect((await space.statuses(release)).at(-1)).toBe('failed'));
  expect((await space.history(release)).at(-1)).toMatchObject({
    status: 'failed',
    description: expect.stringMatching(reason),
  });
}
