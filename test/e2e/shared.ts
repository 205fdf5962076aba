import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject } from 'vitest';
import { Client } from '../harness/client.js';
import { eventually } from '../harness/expectations.js';
import { Space } from '../harness/space.js';
import { helmOf, MAJORS, type Major } from '../harness/tools.js';

export * from '../harness/expectations.js';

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

/** `--take-ownership` came with Helm 3.17. */
export const TAKING_MAJORS = MAJORS.filter((major) =>
  execFileSync(helmOf(major), ['install', '--help'], { encoding: 'utf8' }).includes('--take-ownership'),
);

export async function unlock(space: Space, revision: number, release = 'web'): Promise<void> {
  await space.patch(space.record(release, revision), {
    metadata: { annotations: { 'helm-guard.io/unlock': 'true' } },
  });
  await eventually(async () => expect((await space.statuses(release)).at(-1)).toBe('failed'));
}
