import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { configMap, widget, widgetDefinition, workload } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok, until } from '../harness/processes.js';
import { payloadOf } from '../harness/records.js';
import { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, expectRecovered, newSpace, QUIET, refused } from './shared.js';

const SHORT = { 'stale-after': '5s' };
/** Several of the recovery controller's looks. */
const A_WHILE = 5000;
const PENDING = ['deployed', 'pending-upgrade'];

/** An upgrade by a pod, held in its hook. */
async function upgradeByPod(space: Space, release = 'web') {
  const pod = await Pod.start(space, `${release}-operator`);
  await ok(space.install(release));
  return { pod, upgrade: await heldUpgrade(space, release, { user: pod.user }) };
}

// It comes first, so that its two minutes pass while the other tests run.
it.concurrent(
  'recovers a cancelled job outside the cluster by default once all is ready',
  { timeout: 240_000 },
  async () => {
    const spaces = await Promise.all(MAJORS.map((major) => newSpace(major)));
    for (const space of spaces) {
      await ok(space.install('web'));
      await (await heldUpgrade(space)).abandon();
    }
    for (const space of spaces) {
      await eventually(async () => expect(await space.statuses('web')).toContain('failed'), 200_000);
      await expectRecovered(space, 'web', /silent for 2m with nothing left to wait for/);
    }
  },
);

describe.concurrent.each(MAJORS)('recovery on Helm %i', (major) => {
  it.each([
    ['is deleted', (pod: Pod) => pod.remove(), /its pod is gone/],
    ['restarts', (pod: Pod) => pod.restart('main', 'sidecar'), /containers have restarted/],
  ])('fails the head when a controller in kube-system %s', async (how, die, reason) => {
    const space = new Space(client, major, 'kube-system');
    const release = `addon${major}-${how.length}`;
    const { pod, upgrade } = await upgradeByPod(space, release);
    await upgrade.abandon();
    const before = await payloadOf(space, release, 2);
    await die(pod);

    await expectRecovered(space, release, reason);
    const withoutOutcome = (json: string) => json.replace(/"description":"(\\.|[^"])*","status":"[^"]*"/, '');
    expect(withoutOutcome(await payloadOf(space, release, 2))).toBe(withoutOutcome(before));
    await eventually(async () => expect(await space.events('ReleaseRecovered', release)).toHaveLength(1));
    expect(await space.upgrade(release, { marker: 'next' }, { user: 'bob' })).toMatchObject(QUIET);
  });

  it('takes a restarted sidecar for nothing, and admits a restarted controller at once', async () => {
    const space = await newSpace(major, { recover: 'manual' });
    const { pod, upgrade } = await upgradeByPod(space);
    await upgrade.abandon();
    await pod.restart('sidecar');
    expect(await space.helm(['rollback', 'web', '1'], { user: pod.user })).toMatchObject(
      refused('ReleaseBusy'),
    );
    await pod.restart('main');
    expect(await space.helm(['rollback', 'web', '1'], { user: pod.user })).toMatchObject(QUIET);
    expect((await space.statuses('web')).at(-1)).toBe('deployed');
  });

  it.each([
    ['upgrade --install', (space: Space) => space.upgrade('web', {}, { flags: ['--install'] })],
    ['uninstall', (space: Space) => space.helm(['uninstall', 'web'])],
    ['install --replace', (space: Space) => space.install('web', {}, { flags: ['--replace'] })],
  ])('fails a killed uninstall, deletes nothing, and lets %s work', async (_, next) => {
    const space = await newSpace(major);
    const pod = await Pod.start(space, 'job');
    await ok(space.install('web'));
    await ok(space.upgrade('web', { hooks: ['pre-delete'] }));
    await (
      await Held.at(space, 'web', 'pre-delete', space.helm(['uninstall', 'web'], { user: pod.user }))
    ).abandon();
    await pod.fail();
    await expectRecovered(space, 'web', /the uninstall by .* its pod has finished/);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([
      'first',
      ['superseded', 'failed'],
    ]);

    const command = next(space);
    const deletes = command.child.spawnargs.includes('uninstall');
    expect(
      await (deletes ? (await Held.at(space, 'web', 'pre-delete', command)).finish() : command),
    ).toMatchObject(QUIET);
  });

  it('leaves the finalizer that a killed uninstall was waiting for', async () => {
    const space = await newSpace(major);
    const pod = await Pod.start(space, 'job');
    const slow = configMap('slow', {}, { finalizers: ['example.com/slow'] });
    await ok(space.install('web', { objects: [slow] }));
    const uninstall = space.helm(['uninstall', 'web', '--wait'], { user: pod.user });
    await until('the delete', async () => (await space.get(slow))!.metadata.deletionTimestamp);
    uninstall.child.kill('SIGKILL');
    await pod.remove();
    await expectRecovered(space, 'web', /its pod is gone/);
    expect(await space.get(slow)).toMatchObject({ metadata: { finalizers: ['example.com/slow'] } });
  });

  it('waits for the hook of a dead pod, past stale-after too', async () => {
    const space = await newSpace(major, SHORT);
    const { pod, upgrade } = await upgradeByPod(space);
    await upgrade.kill();
    await pod.remove();
    await sleep(5000 + A_WHILE);
    expect(await space.statuses('web')).toEqual(PENDING);
    expect((await space.helm(['rollback', 'web', '1'])).stderr).toContain('a hook is still running');
    await upgrade.endHook();
    await expectRecovered(space, 'web', /its pod is gone/);
  });

  it('waits while a rollout advances, and recovers a cancelled job once it stalls', async () => {
    const space = await newSpace(major, { 'stale-after': '8s' });
    const deployment = workload('Deployment', 'web', {}, { replicas: 50 });
    await ok(space.install('web'));
    const upgrade = space.upgrade('web', { objects: [deployment] }, { flags: ['--wait'] });
    const { metadata } = await until('the Deployment', () => space.get(deployment));
    upgrade.child.kill('SIGKILL');
    for (let updatedReplicas = 1; updatedReplicas <= 12; updatedReplicas++) {
      const status = { observedGeneration: metadata.generation, replicas: 50, updatedReplicas };
      await space.patch(deployment, { status }, '/status');
      await sleep(1000);
    }
    expect(await space.statuses('web')).toEqual(PENDING);
    await expectRecovered(space, 'web', /nothing made progress/);
  });

  it('does not count an object of unknown readiness as ready', async () => {
    const space = await newSpace(major, SHORT);
    const group = `${space.name}.example.com`;
    await space.apply([widgetDefinition(group)]);
    await ok(space.kubectl(['wait', '--for=condition=Established', `crd/widgets.${group}`]));
    const values = { objects: [widget(group, 'gear')] };
    await ok(space.install('web', values));
    await (await heldUpgrade(space, 'web', {}, values)).abandon();
    await expectRecovered(space, 'web', /nothing made progress/);
    expect(await space.get(values.objects[0]!)).toBeDefined();
  });

  it('expires a holder that hangs in a living pod, and lets it finish if nobody took over', async () => {
    const space = await newSpace(major, SHORT);
    const { upgrade } = await upgradeByPod(space);
    await upgrade.freeze();
    await expectRecovered(space, 'web', /silent for \d+s with nothing left to wait for/);
    expect(await upgrade.thaw()).toMatchObject(QUIET);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([
      'held',
      ['superseded', 'deployed'],
    ]);
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it('installs at once after the records were deleted mid-operation', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    await ok(space.kubectl(['delete', 'secrets', '-l', 'owner=helm']));
    expect(await space.install('web', {}, { user: 'bob' })).toMatchObject(QUIET);
  });

  it('finds a release that got stuck while nothing guarded it', async () => {
    const space = Object.assign(await newSpace(major, { mode: 'off', ...SHORT }), { driver: 'configmap' });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    await space.startGuarding();
    await expectRecovered(space, 'web', /an unknown caller/);
    expect(await space.upgrade('web')).toMatchObject(QUIET);
  });

  it.each([{ recover: 'manual' }, { mode: 'warn' }, { mode: 'audit' }])(
    'only reports under %j',
    async (policy) => {
      const space = await newSpace(major, policy);
      const { pod, upgrade } = await upgradeByPod(space);
      await upgrade.abandon();
      await pod.remove();
      await eventually(async () =>
        expect((await space.events('ReleaseStuck'))[0]).toContain('its pod is gone'),
      );
      expect(await space.statuses('web')).toEqual(PENDING);
    },
  );
});
