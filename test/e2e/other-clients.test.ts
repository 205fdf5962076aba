import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import type { Ref, Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace, QUIET } from './shared.js';

const FLUX = { objects: [configMap('app', {}, { labels: { 'helm.toolkit.fluxcd.io/name': 'web' } })] };
const now = () => new Date().toISOString();

/** Revision 2 is pending, and the pod that wrote it is gone. */
async function leftByDeadPod(space: Space, name: string, values = {}, flags: string[] = []): Promise<void> {
  const pod = await Pod.start(space, name);
  await ok(space.install('web', values));
  await (await heldUpgrade(space, 'web', { user: pod.user, flags }, values)).abandon();
  await pod.remove();
}

async function expectLeftTo(space: Space, controller: string): Promise<void> {
  await eventually(async () =>
    expect((await space.events('ReleaseStuck'))[0]).toContain(`left to ${controller}`),
  );
  expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);
}

// Each replays a client's writes on records that real Helm made.
describe.concurrent.each(MAJORS)('recovery sequences of other clients, on Helm %i', (major) => {
  it('Flux: its pending record is left, and it fails that itself', async () => {
    const space = await newSpace(major);
    await leftByDeadPod(space, 'helm-controller', FLUX);
    await expectLeftTo(space, 'Flux');
    const failed = revised(await releaseOf(space, 'web', 2), { status: 'failed' });
    expect(await store(space, 'bob', 'PUT', toRecord(failed))).toEqual([]);
    expect(await space.upgrade('web', FLUX, { user: 'bob' })).toMatchObject(QUIET);
  });

  it('Flux: it may fail the head of a living holder, with a warning, and correct drift', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', FLUX));
    await (await heldUpgrade(space, 'web', {}, FLUX)).kill();
    const failed = revised(await releaseOf(space, 'web', 2), { status: 'failed' });
    expect((await store(space, 'bob', 'PUT', toRecord(failed)))[0]).toContain('OperationTakenOver');
    expect(await space.upgrade('web', FLUX, { user: 'bob' })).toMatchObject(QUIET);
    const drift = [
      'patch',
      'configmap',
      'app',
      '--field-manager=helm-controller',
      '-p',
      '{"data":{"a":"b"}}',
    ];
    expect(await space.kubectl(drift, { user: 'bob' })).toMatchObject(QUIET);
  });

  it.each([
    ['its label', 'job', ['--labels=helmcharts.helm.cattle.io/configHash=abc']],
    ["its job's name", 'helm-install-web-x7k2p', []],
  ])('k3s, known by %s: its pending record is left, and it retries in place', async (_, pod, flags) => {
    const space = await newSpace(major);
    await leftByDeadPod(space, pod, {}, flags);
    await expectLeftTo(space, 'k3s');
    expect((await space.cli(['unlock', 'web', '--force'])).stdout).toContain('left to k3s');
    const { user } = await Pod.start(space, 'helm-install-web-next');
    await store(
      space,
      user,
      'PUT',
      toRecord(revised(await releaseOf(space, 'web', 2), { status: 'failed' })),
    );
    expect(await space.upgrade('web', {}, { user })).toMatchObject(QUIET);
  });

  it('k3s, known by its Job alone after an outage: its pending record is left', async () => {
    const space = await newSpace(major, { mode: 'off', 'stale-after': '5s' });
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'helm', image: 'helm' }] } };
    await space.create({
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'helm-install-web' },
      spec: { template },
    } as Ref);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    await space.startGuarding();
    await expectLeftTo(space, 'k3s');
    expect(await space.helm(['rollback', 'web'])).toMatchObject(QUIET);
  });

  it('k3s: it may repeat an uninstall', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-delete'] }));
    await (
      await Held.at(space, 'web', 'pre-delete', space.helm(['uninstall', 'web'], { user: 'alice' }))
    ).kill();
    await ok(space.helm(['uninstall', 'web', '--no-hooks'], { user: 'bob' }));
    expect(await space.install('web', {}, { user: 'bob' })).toMatchObject(QUIET);
  });

  it('Kubermatic: its next pod rolls back over the pending upgrade', async () => {
    const space = await newSpace(major);
    const { user } = await Pod.start(space, 'next');
    await leftByDeadPod(space, 'first');
    expect(await space.helm(['rollback', 'web', '1'], { user })).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'failed', 'deployed']);
  });

  it('Sveltos: it deletes the stuck record, and reads no phrase of Helm in a denial', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    const { stderr } = await space.helm(['rollback', 'web', '1'], { user: 'bob' });
    expect(stderr).not.toMatch(/another operation|has no deployed releases|re-?use a name/);
    await store(space, 'alice', 'DELETE', space.record('web', 2));
    expect(await space.upgrade('web', {}, { user: 'alice' })).toMatchObject(QUIET);
  });

  it('Nelm: it creates the next revision over a stale one, and moves its own stamp', async () => {
    const space = await newSpace(major, { recover: 'manual' });
    await leftByDeadPod(space, 'nelm');
    const next = revised(await releaseOf(space, 'web', 2), { last_deployed: now() }, 3);
    const writes = [
      ['POST', next],
      [
        'PUT',
        revised(next, { status: 'deployed', last_deployed: new Date(Date.now() + 1000).toISOString() }),
      ],
      ['PUT', revised(await releaseOf(space, 'web', 1), { status: 'superseded' })],
    ] as const;
    for (const [method, release] of writes)
      expect(await store(space, 'bob', method, toRecord(release))).toEqual([]);
    expect(await space.upgrade('web')).toMatchObject(QUIET);
  });
});
