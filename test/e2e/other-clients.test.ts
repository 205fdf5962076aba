import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { Pod } from '../harness/pods.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import type { Ref, Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace, QUIET } from './shared.js';

/** Revision 2 is pending, and the pod that wrote it is gone. */
async function leftByDeadPod(space: Space, name: string, flags: string[] = []): Promise<void> {
  const pod = await Pod.start(space, name);
  await ok(space.install('web'));
  await (await heldUpgrade(space, 'web', { user: pod.user, flags })).abandon();
  await pod.remove();
}

async function expectLeftTo(space: Space, controller: string): Promise<void> {
  await eventually(async () =>
    expect((await space.events('ReleaseStuck'))[0]).toContain(`left to ${controller}`),
  );
  expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);
}

// These clients were not run. Each test makes the writes that the client's source shows, on records of real Helm.
describe.concurrent.each(MAJORS)('recovery sequences of other clients, on Helm %i', (major) => {
  it.each([
    ['its label', 'job', ['--labels=helmcharts.helm.cattle.io/configHash=abc']],
    ["its job's name", 'helm-install-web-x7k2p', []],
  ])('k3s, known by %s: its pending record is left, and it retries in place', async (_, pod, flags) => {
    const space = await newSpace(major);
    await leftByDeadPod(space, pod, flags);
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
});
