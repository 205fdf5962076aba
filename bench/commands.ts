import type { Guard } from '../test/harness/guard.js';
import { heldUpgrade } from '../test/harness/held.js';
import { Pod } from '../test/harness/pods.js';
import { ok, until } from '../test/harness/processes.js';
import { Space } from '../test/harness/space.js';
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
  table('Other times, in s', '`--help`', '`doctor`', "Slowest of 5 recoveries after a pod's end");
  const start = (args: string[]) => medianOf(7, () => ok(client.cli(4, args)));
  row(await start(['--help']), await start(['doctor']), Math.max(...recoveries) / 1000);
}
