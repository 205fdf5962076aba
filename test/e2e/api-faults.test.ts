import { afterAll, beforeAll, expect, it } from 'vitest';
import { probe } from '../../src/cluster/dry-runs.js';
import { pathOf } from '../../src/kube/paths.js';
import { HOME } from '../harness/chart.js';
import { health } from '../harness/guard.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap, secret } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { Relay } from '../harness/relay.js';
import { Space, type Ref } from '../harness/space.js';
import { tenantOf } from '../harness/tenant.js';
import { ownPlane } from './own-plane.js';
import { eventually, QUIET, refused, warned } from './shared.js';

const own = ownPlane({ replicas: 0 });
/** The network between the replica and the API server. */
let link: Relay;

async function issueToken(name: string): Promise<string> {
  const { client } = own.plane;
  await new Space(client, 4, HOME).create(secret(name, {}));
  const token = await client.token(HOME, 'helm-guard', { kind: 'Secret', name });
  client.addUser('linked', token, `https://127.0.0.1:${link.port}`);
  return token;
}

beforeAll(async () => {
  link = await Relay.start([own.plane.port]);
  own.plane.client.addUser('first', await issueToken('first'));
  await own.guard.add('linked');
  await own.guard.inEffect();
});
afterAll(() => link.stop());

function setMode(mode: string): Promise<string> {
  return ok(
    own.plane.client.kubectl(['label', 'namespace', 'default', `helm-guard.io/mode=${mode}`, '--overwrite']),
  );
}

/** The probe is answered from the replica's cache, so this proves that its watch works. */
function learns(mode: string): Promise<void> {
  return eventually(async () => expect(await probe(own.plane.client.api, 'default')).toBe(mode));
}

const readiness = () => health(own.guard.replicas[0]!, 'readyz');

it('keeps watching after a reset', async () => {
  link.reset();
  await setMode('warn');
  await learns('warn');
  expect((await readiness()).status).toBe(200);
});

it('keeps watching after its token was rotated', async () => {
  const { client } = own.plane;
  await issueToken('second');
  await client.api.call('DELETE', pathOf('v1', 'secrets', HOME, 'first'));
  await eventually(() =>
    expect(client.apiAs('first').call('GET', '/api')).rejects.toMatchObject({ status: 401 }),
  );
  link.reset();
  await setMode('audit');
  await learns('audit');
});

it('notices a watch that stalls in silence', async () => {
  link.stall();
  await setMode('enforce');
  expect(await probe(own.plane.client.api, 'default')).toBe('audit');
  await learns('enforce');
});

it(
  'answers by the outage policy, turns unready, and lists again after a 410',
  { timeout: 180_000 },
  async () => {
    const { client } = own.plane;
    const [open, closed] = [
      await Space.create(client, 3),
      await Space.create(client, 4, { 'on-outage': 'deny' }),
    ];
    await eventually(() => ok(closed.install('known', {}, { flags: ['--replace'] })));
    link.stall(true);
    const [allowed, denied] = await Promise.all([open.install('web'), closed.install('web')]);
    expect(allowed).toMatchObject(warned('GuardUnavailable'));
    expect(denied).toMatchObject(refused('GuardUnavailable'));
    await eventually(
      async () =>
        expect(await readiness()).toEqual({ status: 503, text: 'the API server has not been heard from\n' }),
      90_000,
    );

    // A restarted API server no longer has the versions that the watches stopped at.
    await setMode('warn');
    await own.plane.killApiServer();
    await own.plane.startApiServer();
    link.reset();
    await learns('warn');
    await eventually(async () => expect((await readiness()).status).toBe(200));
  },
);

it("refuses a tenant's adoption policy whose scope it cannot work out, but not an administrator's", async () => {
  const space = await Space.create(own.plane.client, 4);
  const user = await tenantOf(space);
  link.stall(true);
  try {
    expect(await space.setPolicy('unowned', [], { user })).toMatchObject(refused('GuardUnavailable'));
    expect(await space.setPolicy('unowned', [])).toMatchObject(warned('GuardUnavailable'));
  } finally {
    link.reset();
  }
});

it('lets no delete of a refused uninstall through while it cannot reach the API server', async () => {
  const space = await Space.create(own.plane.client, 3);
  await eventually(async () =>
    expect(await space.install('web', {}, { flags: ['--replace'] })).toMatchObject(QUIET),
  );
  const upgrade = await heldUpgrade(space);
  const pending = await releaseOf(space, 'web', 2);
  const uninstalling = revised(pending, { status: 'uninstalling', deleted: new Date().toISOString() });
  await expect(store(space, 'bob', 'PUT', toRecord(uninstalling))).rejects.toThrow('ReleaseBusy');
  // Once the replica has seen this later change, it has seen the refusal too.
  await setMode('audit');
  await learns('audit');

  link.stall(true);
  try {
    const remove = (user: string, object: Ref) =>
      own.plane.client.apiAs(user).call('DELETE', space.path(object), { body: {} });
    await Promise.all([
      expect(remove('bob', configMap('web-config'))).rejects.toThrow('ReleaseBusy'),
      expect(remove('bob', space.record('web', 1))).rejects.toThrow('ReleaseBusy'),
    ]);
    await remove('carol', configMap('web-config'));
  } finally {
    link.reset();
    await upgrade.kill();
  }
});
