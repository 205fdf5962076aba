import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Guard } from '../test/harness/guard.js';
import { configMap } from '../test/harness/objects.js';
import { daemon, freePort, ok, stop, until } from '../test/harness/processes.js';
import { revised, store, toRecord } from '../test/harness/records.js';
import { authorityOf, pathOfWebhook, poster, reviewOf, type Post } from '../test/harness/reviews.js';
import { Space, type Ref } from '../test/harness/space.js';
import { ROOT, tool } from '../test/harness/tools.js';
import { deployment, manifestOf, noise, objectsOf, releaseWith, schemaOf } from './inputs.js';
import { cpuOf, inTurn, memoryOf, quantile, row, table, timed } from './measure.js';

interface Side {
  post: Post;
  pid?: number;
}

const CONNECTIONS = 8;
const bodyOf = (review: object) => Buffer.from(JSON.stringify(review));

const isSilent = (answer: string) => answer.includes('"allowed":true') && !answer.includes('helm-guard:');

/** Throws unless the review is allowed without a word, which a failure to decide would not be. */
async function admit(post: Post, body: Buffer): Promise<void> {
  const { text } = await post(body);
  if (!isSilent(text)) throw new Error(`unexpected answer: ${text}`);
}

async function startOpa({ client: { dir } }: Guard) {
  const port = await freePort();
  const tls = [`--tls-cert-file=${join(dir, 'tls.crt')}`, `--tls-private-key-file=${join(dir, 'tls.key')}`];
  // OPA logs each request unless told not to, and helm-guard does not.
  const flags = ['--server', `--addr=127.0.0.1:${port}`, '--log-level=error', '--skip-version-check', ...tls];
  const child = daemon(
    tool('opa'),
    ['run', ...flags, join(ROOT, 'bench/ownership.rego')],
    join(dir, 'opa.log'),
  );
  const post = poster(port, readFileSync(join(dir, 'ca.crt'), 'utf8'), '/');
  await until('OPA', () => post('{}'));
  return { post, pid: child.pid, child };
}

/** Updates of different Deployments as the API server has them, each by the holder of an open upgrade. */
async function objectUpdates(space: Space): Promise<Buffer[]> {
  const bodies: Buffer[] = [];
  for (let n = 0; n < 20; n++) {
    const object = deployment(`app-${n}`, 30);
    await ok(space.install(`app-${n}`, { objects: [object] }));
    const old = (await space.get<Ref>(object))!;
    const chart = { metadata: { name: 'app', version: '1.0.0' } };
    const pending = releaseWith(space.name, `app-${n}`, 2, 'pending-upgrade', '', chart);
    await store(space, 'alice', 'POST', toRecord(pending));
    for (let image = 2; image < 27; image++)
      bodies.push(
        bodyOf(reviewOf(space.name, JSON.parse(JSON.stringify(old).replace('app:1', `app:${image}`)), old)),
      );
  }
  return bodies;
}

/** The write that ends an upgrade, for releases whose locks are really held. */
async function statusUpdates(space: Space): Promise<Buffer[]> {
  const bodies: Buffer[] = [];
  for (let n = 0; n < 20; n++) {
    const pending = releaseWith(space.name, `large-${n}`, 1, 'pending-install', '', {
      files: [{ data: noise(`${n}`, 445_000) }],
    });
    await store(space, 'alice', 'POST', toRecord(pending));
    const old = (await space.get<Ref>(toRecord(pending)))!;
    const next = toRecord(revised(pending, { status: 'deployed' }));
    bodies.push(
      bodyOf(reviewOf(space.name, { ...next, metadata: { ...old.metadata, ...next.metadata } }, old)),
    );
  }
  return bodies;
}

async function compare(title: string, sides: Side[], bodies: Buffer[], perRound: number): Promise<void> {
  const rounds = 6;
  const spent = sides.map(() => 0);
  const batch = Array.from({ length: perRound }, (_, n) => bodies[n % bodies.length]!);
  for (let round = 0; round <= rounds; round++) {
    for (const side of inTurn(sides, round)) {
      const before = cpuOf(side.pid);
      await pLimit(CONNECTIONS).map(batch, (body) => admit(side.post, body));
      if (round) spent[sides.indexOf(side)]! += cpuOf(side.pid) - before;
    }
  }
  const [ours, theirs] = spent.map((cpu) => cpu / (rounds * perRound));
  row(title, bodies[0]!.length / 1000, ours!, theirs!, theirs! / ours!);
}

async function latencyBesideLargeRecords(space: Space, post: Post, small: Buffer[]): Promise<void> {
  const manifest = manifestOf([
    ...objectsOf('big', 50),
    ...[1, 2, 3].map((n) => schemaOf(`schema-${n}`, 2250)),
  ]);
  const chart = { templates: [{ data: btoa(manifest) }], files: [{ data: noise('files', 100_000) }] };
  const releases = Array.from({ length: 75 }, (_, n) =>
    releaseWith(space.name, `big-${n}`, 1, 'pending-install', manifest, chart),
  );
  const large = releases.map((release) => bodyOf(reviewOf(space.name, toRecord(release))));
  const pending: Promise<number>[] = [];
  // On a slow machine these arrive faster than they are read, and some are admitted unchecked.
  let unchecked = 0;
  const send = async (body: Buffer) => {
    if (!isSilent((await post(body)).text)) unchecked++;
  };
  const arrivals = large.map((body, n) => sleep(200 * n).then(() => timed(() => send(body))));
  // Small reviews are sent on a schedule, so that a stall cannot hide the ones that it would delay.
  for (let n = 0; n < 3000; n++, await sleep(4))
    pending.push(timed(() => admit(post, small[n % small.length]!)));
  const [smallTimes, largeTimes] = [await Promise.all(pending), await Promise.all(arrivals)];
  const size = (JSON.stringify(releases[0]).length / 1e6).toPrecision(2);
  table(
    `Latency in ms while five records a second arrive that inflate to ${size} MB`,
    'Review',
    'p50',
    'p99',
    'Not checked in time',
  );
  row('Object update', quantile(smallTimes, 0.5), quantile(smallTimes, 0.99), '');
  row('Large record', quantile(largeTimes, 0.5), quantile(largeTimes, 0.99), unchecked);
}

async function flood(space: Space, { post, pid }: Side): Promise<void> {
  const large = configMap('large', { key: noise('large', 3 * 2 ** 20) });
  const body = bodyOf(reviewOf(space.name, large, large));
  const send = () =>
    post(body).then(
      ({ status }) => status,
      () => 0,
    );
  const before = memoryOf(pid, 'VmHWM');
  const statuses = await pLimit(200).map(Array.from({ length: 1000 }), send);
  table('1,000 reviews of 6 MiB, 200 at a time', 'Answered', 'Shed', 'Peak MiB before', 'Peak MiB after');
  const answered = statuses.filter((status) => status === 200).length;
  row(answered, statuses.length - answered, before, memoryOf(pid, 'VmHWM'));
}

export async function benchReviews(guard: Guard): Promise<void> {
  const space = await Space.create(guard.client, 4);
  const ours = {
    post: poster(guard.port, await authorityOf(guard.client), await pathOfWebhook(guard.client)),
    pid: guard.replicas[0]!.child.pid,
  };
  const opa = await startOpa(guard);
  const updates = await objectUpdates(space);
  table('Reviews: CPU ms each', 'Review', 'kB', 'helm-guard', 'OPA', 'OPA over helm-guard');
  await compare('Deployment update', [ours, opa], updates, 4000);
  await compare("600 kB record's status update", [ours, opa], await statusUpdates(space), 200);
  await stop(opa.child);
  await latencyBesideLargeRecords(space, ours.post, updates);
  await flood(space, ours);
}
