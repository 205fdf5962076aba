import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Client } from '../test/harness/client.js';
import type { Guard } from '../test/harness/guard.js';
import { configMap } from '../test/harness/objects.js';
import { ok } from '../test/harness/processes.js';
import { revised, store, toRecord } from '../test/harness/records.js';
import { Space } from '../test/harness/space.js';
import { manifestOf, noise, objectsOf, releaseWith, writeChart } from './inputs.js';
import { cpuOf, inTurn, median, memoryOf, row, table, timed } from './measure.js';

const upTo = (count: number) => Array.from({ length: count }, (_, n) => n + 1);

async function createHistory(space: Space, name: string, revisions: number, manifest: string): Promise<void> {
  await pLimit(8).map(upTo(revisions), (version) => {
    const status = version === revisions ? 'deployed' : 'superseded';
    return space.create(toRecord(releaseWith(space.name, name, version, status, manifest)));
  });
}

/** Releases of ten revisions and ten objects, twenty to a namespace. */
async function populate(client: Client, releases: number): Promise<Space> {
  for (let made = 20; ; made += 20) {
    const space = await Space.create(client, 4);
    for (const name of upTo(20).map((n) => `app${n}`)) {
      const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': space.name };
      const owned = { annotations, labels: { 'app.kubernetes.io/managed-by': 'Helm' } };
      const objects = upTo(10).map((n) => configMap(`${name}-${n}`, { settings: noise(name, 200) }, owned));
      await pLimit(8).map(objects, (object) => space.create(object));
      await createHistory(space, name, 10, manifestOf(objects));
    }
    if (made >= releases) return space;
  }
}

export async function benchCluster(guard: Guard): Promise<void> {
  const { client } = guard;
  table(
    'Cluster size, with ten records a release',
    'Releases',
    'Ready in s',
    'Peak MiB',
    'Idle % of a core',
    'Idle API calls a minute',
    '`scan -A`, s',
    '`status -A`, s',
    '`scan NAME`, s',
    '`status NAME`, s',
    '`repair NAME`, s',
  );
  for (const [added, total] of [
    [200, 200],
    [1800, 2000],
  ] as const) {
    await guard.removeAll();
    const space = await populate(client, added);
    const ready = await timed(() => guard.add());
    const { pid } = guard.replicas[0]!.child;
    await sleep(15_000);
    const calls = await guard.metric(/api_requests_total/);
    const cpu = cpuOf(pid);
    await sleep(60_000);
    const idle = [(cpuOf(pid) - cpu) / 600, (await guard.metric(/api_requests_total/)) - calls];
    const times = [];
    for (const line of ['scan -A', 'status -A', 'scan app1', 'status app1', 'repair app1'])
      times.push((await timed(() => ok(space.cli(line.split(' '))))) / 1000);
    row(total, ready / 1000, memoryOf(pid, 'VmHWM'), ...idle, ...times);
  }
}

/** Times the two record writes of an upgrade, through the API server. */
export async function benchHistory(guard: Guard): Promise<void> {
  const space = await Space.create(guard.client, 4);
  const manifest = manifestOf(objectsOf('app', 10));
  await guard.removeAll();
  await createHistory(space, 'long', 20_000, manifest);
  await guard.scale(1);
  const sides = [0, 20_000].map((revisions) => ({ revisions, times: [] as number[] }));
  for (const round of upTo(100)) {
    for (const { revisions, times } of inTurn(sides, round)) {
      const name = revisions ? 'long' : `new${round}`;
      if (!revisions) await createHistory(space, name, 1, manifest);
      const release = releaseWith(
        space.name,
        name,
        revisions ? revisions + round : 2,
        'pending-rollback',
        manifest,
      );
      const write = async () => {
        await store(space, 'alice', 'POST', toRecord(release));
        await store(space, 'alice', 'PUT', toRecord(revised(release, { status: 'deployed' })));
      };
      times.push(await timed(write));
      while ((await space.locks()).length);
    }
  }
  const [fresh, long] = sides.map(({ times }) => median(times));
  table("An operation's record writes: median ms", 'New release', '20,000 revisions', 'Ratio');
  row(fresh!, long!, long! / fresh!);
}

export async function benchCrowd(guard: Guard): Promise<void> {
  const space = await Space.create(guard.client, 4);
  const chart = writeChart(guard.client.dir, 10);
  const names = upTo(50).map((n) => `app${n}`);
  for (const name of names) await ok(space.helm(['install', name, chart]));
  const reviews = await guard.metric(/reviews_total/);
  const results = await Promise.all(
    names.map((name, n) =>
      guard.client.helm(n % 2 ? 3 : 4, ['upgrade', name, chart, '-n', space.name, '--set=version=2']),
    ),
  );
  const late =
    (await guard.metric(/duration_seconds_count/)) - (await guard.metric(/duration_seconds_bucket\{le="5"/));
  table('50 releases upgrading at once', 'Succeeded', 'With a message', 'Reviews', 'Reviews over 5 s');
  const count = (test: (result: (typeof results)[0]) => boolean) => results.filter(test).length;
  row(
    count(({ code }) => code === 0),
    count(({ stderr }) => stderr !== ''),
    (await guard.metric(/reviews_total/)) - reviews,
    late,
  );
}
