import { setTimeout as sleep } from 'node:timers/promises';
import { probe } from '../../src/cluster/dry-runs.js';
import { messageOf } from '../../src/kube/client.js';
import { ok } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';

/**
 * Runs `change` while upgrades go on and a probe is sent every few milliseconds. Gives what went wrong: a probe
 * that no replica reviewed, or an upgrade that failed or was warned.
 */
export async function underLoad(space: Space, change: () => Promise<unknown>) {
  const [problems, counts, done] = [new Set<string>(), { probes: 0, upgrades: 0 }, new AbortController()];
  const repeat = async (name: keyof typeof counts, step: () => Promise<string | undefined>) => {
    for (; !done.signal.aborted; counts[name]++) {
      const problem = await step().catch(messageOf);
      if (problem) problems.add(`${new Date().toLocaleTimeString()} ${problem}`);
      await sleep(20);
    }
  };
  const loops = [
    repeat('probes', async () => ((await probe(space.client.api, space.name)) ? undefined : 'not reviewed')),
    repeat('upgrades', async () => {
      // Many more revisions of one release would be reported as a storm.
      const args = ['upgrade', '--install', `load${Math.floor(counts.upgrades / 10)}`, CHART];
      const { code, stderr } = await space.helm(args, { user: 'alice' });
      return code === 0 && !stderr.includes('helm-guard') ? undefined : stderr;
    }),
  ];
  await change().finally(() => done.abort());
  await Promise.all(loops);
  return { problems: [...problems], ...counts };
}

/** How often the API server has let a request through because a webhook did not answer. */
export async function failedOpen({ client }: Space): Promise<number> {
  const metrics = await ok(client.kubectl(['get', '--raw', '/metrics']));
  const counts = metrics.matchAll(/^apiserver_admission_webhook_fail_open_count\{.*\} (\S+)$/gm);
  return Array.from(counts).reduce((sum, [, count]) => sum + Number(count), 0);
}
