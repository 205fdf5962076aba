import { describe, expect, it } from 'vitest';
import { heldAt } from '../harness/held.js';
import { asHook, configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { chartOf, eventually, newSpace, QUIET, warned } from './shared.js';

const version = (value: string) => configMap('settings', { value });

describe.concurrent.each(MAJORS)('an object that becomes a hook, on Helm %i', (major) => {
  it('outlives the upgrade, later upgrades replace it, and a rollback still works', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    const hook = (value: string) => ({ marker: value, objects: [asHook(version(value), 'pre-upgrade')] });
    expect(await space.upgrade('web', hook('new'))).toMatchObject(warned('ObjectKept'));
    expect((await space.get(version('')))?.data).toEqual({ value: 'new' });
    expect(await space.upgrade('web', hook('newer'))).toMatchObject(QUIET);
    expect((await space.get(version('')))?.data).toEqual({ value: 'newer' });
    await ok(space.helm(['rollback', 'web', '1', ...(major === 4 ? ['--force-conflicts'] : [])]));
    expect([await space.marker('web'), await space.get(version(''))]).toEqual(['first', expect.anything()]);
  });

  it('gets its old content back from a later rollback, and the old chart works again', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    await ok(space.upgrade('web', { objects: [asHook(version('new'), 'pre-upgrade')] }));
    await ok(space.helm(['rollback', 'web', '1']));
    expect((await space.get(version('')))?.data).toEqual({ value: 'old' });
    await ok(space.upgrade('web', { objects: [version('next')] }));
    expect((await space.get(version('')))?.data).toEqual({ value: 'next' });
    await ok(space.helm(['uninstall', 'web']));
    expect(await space.get(version(''))).toBeUndefined();
  });

  it('may be listed again by the next chart', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    await ok(space.upgrade('web', { objects: [asHook(version('new'), 'pre-upgrade')] }));
    await ok(space.upgrade('web', { objects: [version('next')] }));
    expect((await space.get(version('')))?.data).toEqual({ value: 'next' });
  });

  it.each([
    ['a chart that lists it again', (space: Space) => space.upgrade('web', { objects: [version('next')] })],
    [
      'an earlier rollback and an upgrade',
      async (space: Space) => {
        await ok(space.helm(['rollback', 'web', '1']));
        return space.upgrade('web', { objects: [version('next')] });
      },
    ],
  ])('exists with its old content after a rollback that follows %s', async (_, between) => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    await ok(space.upgrade('web', { objects: [asHook(version('new'), 'pre-upgrade')] }));
    expect((await between(space)).code).toBe(0);
    await ok(space.helm(['rollback', 'web', '1']));
    expect((await space.get(version('')))?.data).toEqual({ value: 'old' });
  });

  it('is shown as kept by check', async () => {
    const space = await newSpace(major);
    await ok(space.helm(['install', 'web', chartOf([version('old')])]));
    const { stdout } = await space.cli(['check', 'web', chartOf([asHook(version('new'), 'pre-upgrade')])]);
    expect(stdout).toMatch(/settings +kept .*hook/);
  });

  it('outlives a rollback to the revision that has the hook', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [asHook(version('hook'), 'pre-rollback')] }));
    await ok(space.upgrade('web', { objects: [version('plain')] }));
    expect(await space.helm(['rollback', 'web', '1'])).toMatchObject(warned('ObjectKept'));
    expect((await space.get(version('')))?.data).toEqual({ value: 'hook' });
  });

  it('gets its old content back from an atomic upgrade that fails, and is an ordinary object again', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    const values = {
      marker: 'bad',
      objects: [asHook(version('bad'), 'pre-upgrade')],
      hooks: ['post-upgrade'],
    };
    const upgrade = await heldAt(space, 'post-upgrade', (use) =>
      space.upgrade('web', values, { ...use, flags: [space.atomic] }),
    );
    expect((await upgrade.finish(false)).stderr).toContain('has been rolled back');
    expect((await space.get(version('')))?.data).toEqual({ value: 'old' });
    expect(await space.upgrade('web', { objects: [version('next')] })).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await space.get(version(''))).toBeUndefined();
  });

  it.each([
    [
      'is deleted once it has run',
      { 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded' },
    ],
    ['does not run in an upgrade', { 'helm.sh/hook': 'pre-install' }],
  ])('goes if the hook %s', async (_, annotations) => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [version('old')] }));
    expect(
      await space.upgrade('web', { objects: [configMap('settings', {}, { annotations })] }),
    ).toMatchObject(QUIET);
    expect(await space.get(version(''))).toBeUndefined();
  });
});

describe.concurrent.each(MAJORS)('a hook that becomes an object, on Helm %i', (major) => {
  it('is adopted by a rule for its own release, and by no other', async () => {
    const space = await newSpace(major);
    const foreign = configMap('set-by-other');
    await ok(space.install('web', { objects: [asHook(version('hook'), 'pre-install')] }));
    await ok(space.install('other', { objects: [asHook(foreign, 'pre-install')] }));
    await ok(space.setPolicy('unowned', [{ release: 'web', names: ['set*'] }]));
    await eventually(async () => expect(await space.ownerOf(version(''))).toBe('web'));
    const { uid } = (await space.get(version('')))!.metadata;

    expect(await space.upgrade('web', { objects: [version('plain')] })).toMatchObject(QUIET);
    expect(await space.get(version(''))).toMatchObject({ metadata: { uid }, data: { value: 'plain' } });
    expect(await space.ownerOf(foreign)).toBeUndefined();
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await space.get(version(''))).toBeUndefined();
  });

  it('is still replaced by its hook while it stays one', async () => {
    const space = await newSpace(major);
    const hook = (value: string) => ({ objects: [asHook(version(value), 'pre-install,pre-upgrade')] });
    await ok(space.install('web', hook('one')));
    await ok(space.setPolicy('unowned', [{ release: 'web', names: ['settings'] }]));
    await eventually(async () => expect(await space.ownerOf(version(''))).toBe('web'));
    expect(await space.upgrade('web', hook('two'))).toMatchObject(QUIET);
    expect((await space.get(version('')))?.data).toEqual({ value: 'two' });
  });
});
