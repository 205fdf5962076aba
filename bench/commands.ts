import { setTimeout as sleep } from 'node:timers/promises';
import type { Guard } from '../test/harness/guard.js';
import { heldUpgrade } from '../test/harness/held.js';
import { configMap, namespace, workload } from '../test/harness/objects.js';
import { Pod } from '../test/harness/pods.js';
import { ok, until, vanish } from '../test/harness/processes.js';
import { CHART, Space } from '../test/harness/space.js';
import { objectsOf, writeChart } from './inputs.js';
import { median, row, table, timed } from './measure.js';

async function medianOf(runs: number, work: () => Promise<unknown>): Promise<number> {
  const times = [];
  while (times.length < runs) times.push(await timed(work));
  return median(times) / 1000;
}

async function recoveryTime(space: Space): Promise<number> {
  const pod = await Pod.start(space, 'job');
  await ok(space.install('web'));
  await (await heldUpgrade(space, 'web', { user: pod.user })).abandon();
  await pod.remove();
  return timed(() => until('recovery', async () => (await space.statuses('web')).includes('failed')));
}

/** From the end of a job under `run` until its release is free. */
async function heartbeatRecoveryTime(space: Space, delay: number): Promise<number> {
  const deployment = workload('Deployment', 'web');
  const input = JSON.stringify({ objects: [deployment] });
  const job = space.cli(['run', '--no-check', '--', 'install', 'web', CHART, '-f', '-', '--wait'], { input });
  await until('the Deployment', () => space.get(deployment));
  await sleep(delay);
  await vanish(job);
  return timed(() => until('recovery', async () => (await space.statuses('web')).includes('failed')));
}

/** Uninstalls a release that owns a Namespace. The webhook lists every kind in it before it lets that go. */
async function cascadeTime(space: Space): Promise<number> {
  await ok(space.install('web', { objects: [namespace(`${space.name}-owned`)] }));
  return timed(() => ok(space.helm(['uninstall', 'web'])));
}

/** Rolls back over an object that has moved to another release. */
async function handoverTime(space: Space): Promise<number> {
  const moved = configMap('moved');
  await ok(space.install('web', { objects: [moved] }));
  await ok(space.upgrade('web', { objects: [moved], marker: 'second' }));
  await space.patch(moved, { metadata: { annotations: { 'meta.helm.sh/release-name': 'new' } } });
  await ok(space.install('new', { objects: [moved] }));
  return timed(() => space.helm(['rollback', 'web', '1']));
}

async function benchKeptObjects({ client }: Guard): Promise<void> {
  table('Operations that keep objects: medians of 7, in ms', 'Operation', '`mode=off`', '`enforce`');
  for (const [title, time] of [
    ['Uninstall of a release that owns a Namespace', cascadeTime],
    ['Rollback over a moved object', handoverTime],
  ] as const) {
    const times = { off: [] as number[], enforce: [] as number[] };
    for (let round = 0; round < 7; round++)
      for (const mode of ['off', 'enforce'] as const)
        times[mode].push(await time(await Space.create(client, 3, { mode })));
    row(title, median(times.off), median(times.enforce));
  }
}

export async function benchCommands(guard: Guard): Promise<void> {
  const { client } = guard;
  table('Commands, in s, on objects that all exist', 'Objects', '`check`', '`adopt`', 'Sweep');
  for (const count of [100, 1000]) {
    const [space, swept] = [await Space.create(client, 4), await Space.create(client, 4)];
    const chart = writeChart(client.dir, count);
    for (const object of objectsOf('app', count))
      await Promise.all([space.create(object), swept.create(object)]);
    const check = await medianOf(3, async () => {
      const { code, stderr } = await space.cli(['check', 'app', chart]);
      if (code !== 1) throw new Error(`check exited with ${code}: ${stderr}`);
    });
    const adopt = await medianOf(1, () => ok(space.cli(['adopt', 'app', chart])));
    const goal = (await guard.metric(/adoptions_total/)) + count;
    const sweep = await medianOf(1, async () => {
      await ok(swept.setPolicy('unowned', [{ release: 'app', names: ['app-*'] }]));
      await until('the sweep', async () => (await guard.metric(/adoptions_total/)) >= goal);
    });
    row(count, check, adopt, sweep);
  }
  const recoveries = [];
  for (let n = 0; n < 5; n++) recoveries.push(await recoveryTime(await Space.create(client, 4)));
  const vanished = await Promise.all(
    [0, 1300, 2600, 3900, 5200].map(async (delay) =>
      heartbeatRecoveryTime(await Space.create(client, 4), delay),
    ),
  );
  table(
    'Other times, in s',
    '`--help`',
    '`doctor`',
    "Slowest of 5 recoveries after a pod's end",
    'The same after a job under `run`',
  );
  const start = (args: string[]) => medianOf(7, () => ok(client.cli(4, args)));
  row(
    await start(['--help']),
    await start(['doctor']),
    Math.max(...recoveries) / 1000,
    Math.max(...vanished) / 1000,
  );
  await benchKeptObjects(guard);
}
