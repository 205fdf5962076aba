import { once } from 'node:events';
import type { ClientRequest } from 'node:http';
import { request } from 'node:https';
import { connect } from 'node:tls';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, it } from 'vitest';
import { health } from '../harness/guard.js';
import { configMap, secret, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { authorityOf, pathOfWebhook, poster, reviewOf, type Post } from '../harness/reviews.js';
import { Space, type Ref } from '../harness/space.js';
import { ownPlane } from './own-plane.js';
import { eventually, QUIET } from './shared.js';

const own = ownPlane({ direct: true });
let post: Post;
let space: Space;

beforeAll(async () => {
  post = poster(own.guard.port, await authorityOf(own.plane.client), await pathOfWebhook(own.plane.client));
  space = await Space.create(own.plane.client, 4);
  await ok(space.install('web', { objects: [workload('Deployment', 'web')] }));
});

it('is sent no review for pods, status updates, unrelated objects or mode=off', async () => {
  const off = await Space.create(own.plane.client, 4, { mode: 'off' });
  const { metadata } = (await space.get(workload('Deployment', 'web')))!;
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: metadata.uid, controller: true },
  ];
  const inherited = {
    name: 'web-1',
    labels: metadata.labels,
    annotations: metadata.annotations,
    ownerReferences,
  };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: inherited,
    spec: { containers: [{ name: 'a', image: 'a' }] },
  };
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: inherited };
  await eventually(() => space.create(pod));
  const before = await own.guard.metric(/reviews_total/);

  await space.patch(workload('Deployment', 'web'), { status: { replicas: 1 } }, '/status');
  await space.remove(pod);
  for (const object of [pod, lease, secret('other', {}), configMap('other')] as Ref[]) {
    await space.create(object);
    await space.patch(object, { metadata: { labels: { changed: 'yes' } } });
    await space.remove(object);
  }
  await ok(off.install('web'));
  await ok(off.helm(['uninstall', 'web']));
  expect(await own.guard.metric(/reviews_total/)).toBe(before);
});

it.each([
  ['{', 'not valid JSON'],
  ['[]', 'the body must be an object'],
  ['{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}', 'request is missing'],
  [
    JSON.stringify(reviewOf('default', configMap('a'))).replace('"groups":[', '"groups":[1,'),
    'userInfo.groups.0',
  ],
  [
    JSON.stringify(reviewOf('default', configMap('a', {}, { annotations: { 'helm.sh/hook': 1 } }))),
    'request.object must be an object with valid metadata',
  ],
  [JSON.stringify(reviewOf('default', configMap('a'))).replace('"username"', '"name"'), 'userInfo.username'],
])('answers the malformed review %# with a 400 that names the cause', async (body, cause) => {
  expect(await post(body)).toEqual({ status: 400, text: expect.stringContaining(cause) });
});

it('accepts a __proto__ key in an object', async () => {
  const body = JSON.stringify(reviewOf('default', configMap('a'))).replace('"key"', '"__proto__"');
  expect(JSON.parse((await post(body)).text).response.allowed).toBe(true);
});

it.each([
  ['garbage', btoa('not base64 of JSON'), 'not base64 of JSON'],
  ['damaged', btoa(gzipSync('{"info":{}}').subarray(0, 15).toString('base64')), 'gzip stream is damaged'],
  ['bomb', btoa(gzipSync(Buffer.alloc(300 * 2 ** 20)).toString('base64')), 'inflates past 32 MiB'],
])('allows the %s record with a warning', async (name, release, cause) => {
  const pending = revised({ ...(await releaseOf(space, 'web', 1)), name }, { status: 'pending-install' });
  const [warning] = await store(space, 'bob', 'POST', { ...toRecord(pending), data: { release } } as Ref);
  expect(warning).toContain('[helm-guard:UnreadableRecord]');
  expect(warning).toContain(cause);
  expect(await space.upgrade('web')).toMatchObject(QUIET);
});

it('sheds an overload, and recovers from it', async () => {
  const ca = await authorityOf(own.plane.client);
  const headers = { 'content-type': 'application/json', 'content-length': 4 * 2 ** 20 - 32 * 1024 };
  const path = await pathOfWebhook(own.plane.client);
  const target = { host: '127.0.0.1', port: own.guard.port, path, method: 'POST', ca, headers };
  const unfinished: ClientRequest[] = [];
  // Bodies that never arrive are added until they take up the whole allowance, which sixteen do.
  await eventually(async () => {
    unfinished.push(request(target).on('error', () => undefined));
    unfinished.at(-1)!.write('{');
    expect(await post('{}')).toEqual({ status: 503, text: expect.stringContaining('overloaded') });
  });
  for (const outgoing of unfinished) outgoing.destroy();
  await eventually(async () => expect((await post('{}')).status).toBe(400));
  expect(await own.guard.metric(/decision="shed"/)).toBeGreaterThan(0);
  expect(await space.upgrade('web')).toMatchObject(QUIET);
});

it('has metrics that hold no names', async () => {
  const { text } = await health(own.guard.replicas[0]!, 'metrics');
  expect(text).toMatch(/helm_guard_findings_total\{code="UnreadableRecord",mode="enforce"\} 3/);
  expect(text).toMatch(/helm_guard_open_operations \d/);
  expect(text).not.toMatch(new RegExp(`${space.name}|bomb|bob`));
});

it('stops although a connection has never sent a request, as API servers keep spare ones', async () => {
  const replica = own.guard.replicas[0]!;
  const spare = connect({ host: '127.0.0.1', port: replica.port, ca: await authorityOf(own.plane.client) });
  await once(
    spare.on('error', () => undefined),
    'secureConnect',
  );
  replica.child.kill('SIGTERM');
  await eventually(() => expect(replica.child.exitCode).toBe(0), 20_000);
});
