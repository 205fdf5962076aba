import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, vi } from 'vitest';
import { Client } from '../harness/client.js';
import { Space } from '../harness/space.js';
import { helmOf, MAJORS, type Major } from '../harness/tools.js';

/** The shared control plane. */
export const client = new Client(inject('planeDir'));

export function newSpace(major: Major, policy?: Record<string, string>): Promise<Space> {
  return Space.create(client, major, policy);
}

/** Writes a chart that holds these objects and files, and gives its path. */
export function chartOf(
  objects: object[],
  name = 'shop',
  files: Record<string, string | Buffer> = {},
): string {
  const dir = mkdtempSync(join(client.dir, 'chart-'));
  for (const folder of ['templates', 'crds']) mkdirSync(join(dir, folder));
  const all = {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    'templates/all.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    ...files,
  };
  for (const [path, content] of Object.entries(all)) writeFileSync(join(dir, path), content);
  return dir;
}

/** The limit only ends a failing test. How fast things happen is for the benchmark to show. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 45_000): Promise<T> {
  return vi.waitFor(check, { timeout, interval: 100 });
}

/** `--take-ownership` came with Helm 3.17. */
export const TAKING_MAJORS = MAJORS.filter((major) =>
  execFileSync(helmOf(major), ['install', '--help'], { encoding: 'utf8' }).includes('--take-ownership'),
);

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

export async function unlock(space: Space, revision: number, release = 'web'): Promise<void> {
  await space.patch(space.record(release, revision), {
    metadata: { annotations: { 'helm-guard.io/unlock': 'true' } },
  });
  await eventually(async () => expect((await space.statuses(release)).at(-1)).toBe('failed'));
}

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
