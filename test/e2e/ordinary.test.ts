import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { clusterRole, configMap, INVALID, secret, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, exitsQuietly, newSpace, QUIET } from './shared.js';

const FAILED_QUIETLY = exitsQuietly(1);

describe.concurrent.each(MAJORS)('ordinary Helm %i', (major) => {
  it.each(['secret', 'configmap'])('goes through a whole life (%s driver)', async (driver) => {
    const space = Object.assign(await newSpace(major), { driver });
    const objects = [workload('Deployment', 'web'), clusterRole(space.name), secret('key', { a: 'b' })];
    expect(await space.install('web', { objects })).toMatchObject(QUIET);
    expect(await space.upgrade('web', { marker: 'second' })).toMatchObject(QUIET);
    expect(await space.get(objects[1]!)).toBeUndefined();
    expect(await space.helm(['rollback', 'web'])).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'superseded', 'deployed']);
    expect(await space.helm(['uninstall', 'web', '--wait'])).toMatchObject(QUIET);
    expect(await Promise.all(objects.map((object) => space.get(object)))).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    expect(await space.install('web')).toMatchObject(QUIET);
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it('runs tests, and hooks of every kind', async () => {
    const space = await newSpace(major);
    const values = { hooks: ['pre-install', 'test', 'post-delete'] };
    const install = await Held.at(space, 'web', 'pre-install', space.install('web', values));
    expect(await install.finish()).toMatchObject(QUIET);
    const test = await Held.at(space, 'web', 'test', space.helm(['test', 'web']));
    expect(await test.finish()).toMatchObject(QUIET);
    const uninstall = await Held.at(space, 'web', 'post-delete', space.helm(['uninstall', 'web']));
    expect(await uninstall.finish()).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual([]);
  });

  it('cleans up after a failed atomic install', async () => {
    const space = await newSpace(major);
    expect(await space.install('web', { objects: [INVALID] }, { flags: [space.atomic] })).toMatchObject(
      FAILED_QUIETLY,
    );
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([undefined, []]);
    expect(await space.install('web')).toMatchObject(QUIET);
  });

  it('rolls back a failed atomic upgrade', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const added = configMap('added');
    const flags = [space.atomic, '--cleanup-on-fail'];
    const upgrade = space.upgrade(
      'web',
      { marker: 'bad', objects: [added], hooks: ['post-upgrade'] },
      { flags },
    );
    expect(await (await Held.at(space, 'web', 'post-upgrade', upgrade)).finish(false)).toMatchObject(
      FAILED_QUIETLY,
    );
    expect(await space.statuses('web')).toEqual(['superseded', 'failed', 'deployed']);
    expect([await space.marker('web'), await space.get(added)]).toEqual(['first', undefined]);
  });

  it('lets someone else go on at once after a failure', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    expect(await (await heldUpgrade(space)).finish(false)).toMatchObject(FAILED_QUIETLY);
    expect(await space.upgrade('web', { marker: 'next' }, { user: 'bob' })).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'failed', 'deployed']);
  });

  it('retries a rollback whose hook failed, which leaves its record pending', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-rollback'] }));
    await ok(space.upgrade('web', { marker: 'second' }));
    const rollback = await Held.at(space, 'web', 'pre-rollback', space.helm(['rollback', 'web', '1']));
    expect(await rollback.finish(false)).toMatchObject(FAILED_QUIETLY);
    expect(await space.helm(['rollback', 'web', '1', '--no-hooks'])).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'superseded', 'failed', 'deployed']);
  });

  it('prunes history with --history-max 1', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    for (const marker of ['a', 'b', 'c'])
      expect(await space.upgrade('web', { marker }, { flags: ['--history-max', '1'] })).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);
  });

  it('reinstalls over kept history', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    expect(await space.helm(['uninstall', 'web', '--keep-history'])).toMatchObject(QUIET);
    expect(await space.install('web', { marker: 'again' }, { flags: ['--replace'] })).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);
    expect(await space.helm(['uninstall', 'web', '--keep-history'])).toMatchObject(QUIET);
    expect(await space.helm(['rollback', 'web', '1'])).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'web', '--keep-history'])).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual([]);
  });

  it('accepts records that are restored in any order', async () => {
    const source = await newSpace(major, { mode: 'off' });
    await ok(source.install('web'));
    await (await heldUpgrade(source)).kill();
    await ok(source.helm(['rollback', 'web', '1']));
    const backup = await Promise.all([1, 2, 3].map((n) => source.get(source.record('web', n))));
    expect(backup.map((record) => record!.metadata.labels!.status)).toEqual([
      'superseded',
      'pending-upgrade',
      'deployed',
    ]);

    for (const order of [
      [2, 1, 0],
      [1, 2, 0],
      [0, 1, 2],
    ]) {
      const space = await newSpace(major);
      for (const { metadata, ...record } of order.map((at) => backup[at]!)) {
        const input = JSON.stringify({
          ...record,
          metadata: { name: metadata.name, labels: metadata.labels },
        });
        expect(await space.kubectl(['create', '-f', '-'], { input })).toMatchObject(QUIET);
      }
      expect(await space.helm(['uninstall', 'web', '--keep-history'], { user: 'bob' })).toMatchObject(QUIET);
    }
  });

  it('changes nothing in a dry run', async () => {
    const space = await newSpace(major, { adopt: 'unowned' });
    await ok(space.install('web'));
    const { metadata, ...record } = (await space.get(space.record('web', 1)))!;
    const labels = { ...metadata.labels, status: 'pending-upgrade', version: '2' };
    const input = JSON.stringify({ ...record, metadata: { name: 'sh.helm.release.v1.web.v2', labels } });
    await eventually(async () => expect(await space.locks()).toEqual([]));
    expect(await space.kubectl(['create', '--dry-run=server', '-f', '-'], { input })).toMatchObject(QUIET);
    expect(await space.upgrade('web', {}, { flags: ['--dry-run=server'] })).toMatchObject(QUIET);
    expect([await space.locks(), await space.statuses('web')]).toEqual([[], ['deployed']]);
  });

  it('lets a namespace be deleted mid-operation, and its name be used again at once', async () => {
    const space = await newSpace(major);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: space.name } };
    await (
      await Held.at(space, 'web', 'pre-install', space.install('web', { hooks: ['pre-install'] }))
    ).kill();
    await space.remove(namespace);
    await eventually(async () => expect(await space.get(namespace)).toBeUndefined());
    await space.create(namespace);
    expect(await space.install('web', {}, { user: 'bob' })).toMatchObject(QUIET);
  });
});
