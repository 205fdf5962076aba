import { expect, it } from 'vitest';
import { HOME, INSTALL_YAML } from '../harness/chart.js';
import { heldUpgrade } from '../harness/held.js';
import { ok } from '../harness/processes.js';
import { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { ownPlane } from './own-plane.js';
import { eventually, QUIET, refused } from './shared.js';

const own = ownPlane({ major: 3 });
const kubectl = (line: string, user?: string) => own.plane.client.kubectl(line.split(' '), { user });
const doctor = () => own.plane.client.cli(4, ['doctor']);

it('fails open or closed by namespace while every replica is dead, and catches up afterwards', async () => {
  const { client } = own.plane;
  expect(await doctor()).toMatchObject({ code: 0, stdout: expect.stringContaining('in mode enforce') });
  await own.guard.removeAll();
  expect(await doctor()).toMatchObject({ code: 1, stdout: expect.stringContaining('no replica answered') });
  const begun = [];
  for (const major of MAJORS) {
    const system = new Space(client, major, 'kube-system');
    expect(await system.install('addon')).toMatchObject(QUIET);
    expect(await system.helm(['uninstall', 'addon'])).toMatchObject(QUIET);
    const strict = await Space.create(client, major, { 'on-outage': 'deny' });
    expect(await strict.install('web')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('records-strict.helm-guard.io'),
    });

    const [dead, alive] = [
      await Space.create(client, major, { 'stale-after': '5s' }),
      await Space.create(client, major),
    ];
    for (const space of [dead, alive]) await ok(space.install('web'));
    await (await heldUpgrade(dead)).abandon();
    begun.push({ dead, alive, upgrade: await heldUpgrade(alive) });
  }

  await own.guard.scale(2);
  for (const { dead, alive, upgrade } of begun) {
    expect(await alive.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(refused('ReleaseBusy'));
    expect(await upgrade.finish()).toMatchObject(QUIET);
    await eventually(async () => expect(await dead.statuses('web')).toEqual(['deployed', 'failed']));
  }
  expect(await own.guard.metric(/recoveries_total/)).toBe(2);
});

it('is turned off by one line, recovery included, and turned on again by an upgrade', async () => {
  const { client } = own.plane;
  const space = await Space.create(client, 4, { 'on-outage': 'deny' });
  await ok(space.install('web'));
  await (await heldUpgrade(space)).abandon();
  await ok(kubectl('delete validatingwebhookconfiguration,mutatingwebhookconfiguration helm-guard'));
  expect(await doctor()).toMatchObject({ code: 1, stdout: expect.stringContaining('install the chart') });
  await eventually(async () =>
    expect([await space.locks(), await own.guard.metric(/open_operations/)]).toEqual([[], 0]),
  );
  await eventually(() => ok(space.install('other')));

  await own.guard.install({ defaults: { staleAfter: '5s' } }, 3);
  await own.guard.inEffect();
  await eventually(async () => expect(await space.statuses('web')).toEqual(['deployed', 'failed']));
  await own.guard.removeAll();
  await ok(client.helm(3, ['uninstall', 'helm-guard', '-n', HOME]));
});

it.each(MAJORS)('is upgraded and uninstalled by Helm %i, and leaves nothing that blocks', async (major) => {
  const { guard, plane } = own;
  const mayDo = async (action: string) => (await kubectl(`auth can-i ${action}`, 'guard')).code === 0;
  const values = {
    defaults: { onOutage: 'deny' },
    adopt: { clusterRules: [{ release: 'a', namespace: 'b', names: ['c'] }] },
  };
  await guard.install(values, major);
  plane.client.addUser('guard', await plane.client.token(HOME, 'helm-guard'));
  await guard.scale(1);
  expect([await mayDo('patch deployments'), await mayDo('update secrets')]).toEqual([true, true]);

  // This drops a webhook whose caBundle the server has written.
  await guard.install({ defaults: { onOutage: 'deny', mode: 'warn' } }, major);
  await eventually(async () =>
    expect(await doctor()).toMatchObject({ code: 0, stdout: expect.stringContaining('mode warn') }),
  );
  await guard.install(
    { defaults: { onOutage: 'deny' }, adopt: { enabled: false }, recovery: { enabled: false } },
    major,
  );
  await eventually(async () =>
    expect([await mayDo('patch deployments'), await mayDo('update secrets')]).toEqual([false, false]),
  );
  const space = await Space.create(plane.client, major);
  expect(await space.install('web')).toMatchObject(QUIET);

  await guard.removeAll();
  await ok(plane.client.helm(major, ['uninstall', 'helm-guard', '-n', HOME]));
  const kinds =
    'validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies,secrets';
  await eventually(async () =>
    expect(await ok(kubectl(`get ${kinds} -n ${HOME} -o name`))).not.toContain('helm-guard'),
  );
  await eventually(() => ok(space.upgrade('web')));
});

it('applies from install.yaml under the restricted pod security standard', async () => {
  await ok(kubectl(`label namespace ${HOME} pod-security.kubernetes.io/warn=restricted`));
  expect(await own.plane.client.kubectl(['apply', '--server-side', '-f', INSTALL_YAML])).toMatchObject({
    code: 0,
    stderr: '',
  });
});
