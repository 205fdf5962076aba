import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade, hookJob } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace, QUIET, refused, warned } from './shared.js';

const bob = { user: 'bob' };

describe.concurrent.each(MAJORS)('one operation per release, on Helm %i', (major) => {
  it.each(['secret', 'configmap'])('refuses a rollback during an upgrade (%s driver)', async (driver) => {
    const space = Object.assign(await newSpace(major), { driver });
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);

    const rollback = await space.helm(['rollback', 'web', '1'], bob);
    expect(rollback).toMatchObject(refused('ReleaseBusy'));
    expect(rollback.stderr).toMatch(/upgrade of revision 2 by alice, started \d+s ago/);
    expect(rollback.stderr).toContain(
      `kubectl annotate ${driver} sh.helm.release.v1.web.v2 -n ${space.name}`,
    );

    expect(await upgrade.finish()).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);
    expect(await space.marker('web')).toBe('held');
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it.each([
    ['secret', 'bob', []],
    ['configmap', 'bob', ['--keep-history']],
    ['secret', 'alice', []],
  ])('lets a refused uninstall delete nothing (%s driver, by %s, %j)', async (driver, user, flags) => {
    const space = Object.assign(await newSpace(major), { driver });
    const dropped = configMap('dropped');
    await ok(space.install('web', { objects: [dropped] }));
    await ok(space.upgrade('web', { objects: [dropped] }));
    const upgrade = await heldUpgrade(space, 'web', { flags: ['--history-max', '2'] });

    expect(await space.helm(['uninstall', 'web', ...flags], { user })).toMatchObject(refused('ReleaseBusy'));
    expect(await space.marker('web')).toBe('first');
    expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);

    expect(await upgrade.finish()).toMatchObject(QUIET);
    expect(await space.get(dropped)).toBeUndefined();
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);

    expect(await space.helm(['uninstall', 'web'], { user })).toMatchObject(QUIET);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([undefined, []]);
  });

  it("keeps a refused uninstall from a chart's Leases and EndpointSlices", async () => {
    const space = await newSpace(major);
    const objects = [
      { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'leader' } },
      {
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: { name: 'database' },
        addressType: 'IPv4',
        endpoints: [],
      },
    ];
    await ok(space.install('web', { objects }));
    const upgrade = await heldUpgrade(space, 'web', {}, { objects });
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await Promise.all(objects.map((object) => space.get(object)))).not.toContain(undefined);
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it('runs no hook of a refused uninstall', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space, 'web', {}, { hooks: ['pre-upgrade', 'pre-delete'] });
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await space.get(hookJob('web', 'pre-delete'))).toBeUndefined();
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it('keeps a running hook that an uninstall would use too', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space, 'web', {}, { hooks: ['pre-upgrade,pre-delete'] });
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await space.get(hookJob('web', 'pre-upgrade'))).toBeDefined();
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it("keeps a refused uninstall from the release's objects in a namespace that is off", async () => {
    const [space, off] = [await newSpace(major), await newSpace(major, { mode: 'off' })];
    const values = { objects: [configMap('afar', {}, { namespace: off.name })] };
    await ok(space.install('web', values));
    const upgrade = await heldUpgrade(space, 'web', {}, values);
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await off.get(values.objects[0]!)).toBeDefined();
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it('refuses an upgrade, a rollback and a reinstall during an uninstall', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await ok(space.upgrade('web', { marker: 'second', hooks: ['pre-delete'] }));
    const uninstall = await Held.at(
      space,
      'web',
      'pre-delete',
      space.helm(['uninstall', 'web'], { user: 'alice' }),
    );

    expect(await space.helm(['rollback', 'web', '1'], bob)).toMatchObject(refused('ReleaseBusy'));
    // Helm stops these two by itself.
    expect((await space.upgrade('web', {}, bob)).code).toBe(1);
    expect((await space.install('web', {}, { ...bob, flags: ['--replace'] })).code).toBe(1);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([
      'second',
      ['superseded', 'uninstalling'],
    ]);
    expect(await uninstall.finish()).toMatchObject(QUIET);
  });

  it('refuses an upgrade during the uninstall of a failed revision, which Helm would allow', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space, 'web', {}, { hooks: ['pre-upgrade', 'pre-delete'] })).finish(false);
    const uninstall = await Held.at(
      space,
      'web',
      'pre-delete',
      space.helm(['uninstall', 'web'], { user: 'alice' }),
    );
    expect(await space.upgrade('web', { marker: 'late' }, bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await uninstall.finish()).toMatchObject(QUIET);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([undefined, []]);
  });

  it('refuses an uninstall during an install and during a rollback', async () => {
    const space = await newSpace(major);
    const values = { hooks: ['post-install', 'pre-rollback'] };
    const install = await Held.at(
      space,
      'web',
      'post-install',
      space.install('web', values, { user: 'alice' }),
    );
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await install.finish()).toMatchObject(QUIET);

    await ok(space.upgrade('web', { marker: 'second' }));
    const rollback = await Held.at(space, 'web', 'pre-rollback', space.helm(['rollback', 'web', '1']));
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await rollback.finish()).toMatchObject(QUIET);
    expect(await space.marker('web')).toBe('first');
  });

  it('unlocks by the command in the denial', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    const { stderr } = await space.helm(['rollback', 'web', '1'], bob);
    await ok(space.client.kubectl(/kubectl (annotate .*=true)/.exec(stderr)![1]!.split(' ')));
    await eventually(async () => expect(await space.statuses('web')).toEqual(['deployed', 'failed']));
    expect(await space.upgrade('web', { marker: 'next' }, bob)).toMatchObject(QUIET);
  });

  it('unlocks when the record is deleted, with a warning if its holder shows life', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    const deletion = space.kubectl(['delete', 'secret', 'sh.helm.release.v1.web.v2']);
    expect(await deletion).toMatchObject(warned('OperationTakenOver'));
    expect(await space.upgrade('web', { marker: 'next' }, bob)).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);
  });

  it('keeps releases apart that differ in name or namespace', async () => {
    const [space, other] = [await newSpace(major), await newSpace(major)];
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    expect(await space.install('api', {}, { user: 'alice' })).toMatchObject(QUIET);
    expect(await other.install('web', {}, { user: 'alice' })).toMatchObject(QUIET);
    expect(await other.helm(['uninstall', 'web'], { user: 'alice' })).toMatchObject(QUIET);
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });
});
