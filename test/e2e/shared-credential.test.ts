import { describe, expect, it } from 'vitest';
import { heldAt, heldUpgrade } from '../harness/held.js';
import { claim, configMap, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Ref, Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { expectDeployed, newSpace, QUIET, refused, REFUSED_ONCE, unlock } from './shared.js';

const alice = { user: 'alice' };
const LATE = refused('OperationSuperseded');
const data = claim('data');
const retry = { marker: 'retry', objects: [data] };

async function expectIntact(space: Space, object: Ref = data): Promise<void> {
  await expectDeployed(space, 'retry');
  expect((await space.get(object))!.metadata.deletionTimestamp).toBeUndefined();
}

describe.concurrent.each(MAJORS)("a late run under its successor's credential, on Helm %i", (major) => {
  it.each([
    ['an upgrade', (space: Space) => space.upgrade('web', retry, alice)],
    [
      'a reinstall',
      (space: Space) =>
        ok(space.helm(['uninstall', 'web'], alice)).then(() => space.install('web', retry, alice)),
    ],
  ])('does not uninstall %s as a failed atomic install', async (_, succeed) => {
    const space = await newSpace(major);
    const flags = [space.atomic, '--timeout=15s'];
    const late = await heldAt(
      space,
      'post-install',
      (use) => space.install('web', { hooks: ['post-install'] }, use),
      { flags },
    );
    await late.freeze(false);
    await unlock(space, 1);
    expect(await succeed(space)).toMatchObject(QUIET);
    expect(await late.thaw()).toMatchObject(LATE);
    await expectIntact(space);
    expect(await space.helm(['uninstall', 'web'], alice)).toMatchObject(QUIET);
  });

  it('refuses an uninstall once after a cancelled install, and lets the repeat through', async () => {
    const space = await newSpace(major);
    await (
      await heldAt(space, 'post-install', (use) => space.install('web', { hooks: ['post-install'] }, use))
    ).kill();
    await unlock(space, 1);
    await ok(space.upgrade('web', retry, alice));
    expect(await space.helm(['uninstall', 'web'], alice)).toMatchObject(REFUSED_ONCE);
    await expectIntact(space);
    expect(await space.helm(['uninstall', 'web'], alice)).toMatchObject(QUIET);
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([undefined, []]);
  });

  it.each([
    ['overwrite', 'held'],
    // With the same values there is nothing to overwrite, so it reaches its pruning.
    ['prune', 'retry'],
  ])('does not %s what a finished retry deployed', async (_, marker) => {
    const space = await newSpace(major);
    await ok(space.install('web', retry));
    const late = await heldUpgrade(space, 'web', {}, { marker });
    await late.freeze();
    await unlock(space, 2);
    await ok(space.upgrade('web', retry, alice));
    expect(await late.thaw()).toMatchObject(LATE);
    await expectIntact(space);
  });

  it('does not overwrite a retry that is still running', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const late = await heldUpgrade(space);
    await late.freeze();
    await unlock(space, 2);
    const successor = await heldAt(space, 'post-upgrade', (use) =>
      space.upgrade('web', { ...retry, hooks: ['post-upgrade'] }, use),
    );
    expect(await late.thaw()).toMatchObject(LATE);
    expect(await successor.finish()).toMatchObject(QUIET);
    await expectIntact(space);
  });

  it('does not take a key from a retry that is still running', async () => {
    const space = await newSpace(major);
    const kept = { marker: 'retry', objects: [configMap('keys', { keep: 'yes' })] };
    await ok(space.install('web', kept));
    const late = await heldUpgrade(
      space,
      'web',
      {},
      { marker: 'retry', objects: [configMap('keys', { bad: 'yes' })] },
    );
    await late.freeze();
    await unlock(space, 2);
    const successor = await heldAt(space, 'post-upgrade', (use) =>
      space.upgrade('web', { ...kept, hooks: ['post-upgrade'] }, use),
    );
    expect(await late.thaw()).toMatchObject(LATE);
    expect(await successor.finish()).toMatchObject(QUIET);
    expect((await space.get(kept.objects[0]!))!.data).toEqual({ keep: 'yes' });
  });

  it.each([
    [{ resources: { limits: { memory: '1Gi' } } }, { resources: { limits: { memory: '1024Mi' } } }],
    [{ imagePullPolicy: 'IfNotPresent' }, { imagePullPolicy: '' }],
  ])('with %j is not blamed for a retry that the API server respells to that', async (dead, retried) => {
    const space = await newSpace(major);
    const of = (fields: object) => ({
      objects: [workload('Deployment', 'web', { containers: [{ name: 'main', image: 'app:1', ...fields }] })],
    });
    await ok(space.install('web', of({ imagePullPolicy: 'Always' })));
    await (await heldUpgrade(space, 'web', {}, of(dead))).kill();
    await unlock(space, 2);
    expect(await space.upgrade('web', of(retried), alice)).toMatchObject(QUIET);
  });

  it('does not roll a retry back', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-rollback'] }));
    await ok(space.upgrade('web', { marker: 'second', objects: [data] }));
    const late = await heldAt(space, 'pre-rollback', (use) => space.helm(['rollback', 'web', '1'], use));
    await late.freeze();
    await unlock(space, 3);
    await ok(space.upgrade('web', retry, alice));
    expect(await late.thaw()).toMatchObject(LATE);
    await expectIntact(space);
  });

  it('does not clean up objects of a retry after its own record was deleted', async () => {
    const space = await newSpace(major);
    const added = configMap('added');
    await ok(space.install('web'));
    const values = { objects: [added], hooks: ['post-upgrade'] };
    const late = await heldAt(space, 'post-upgrade', (use) => space.upgrade('web', values, use), {
      flags: ['--cleanup-on-fail'],
    });
    await late.freeze(false);
    await space.remove(space.record('web', 2));
    await ok(space.upgrade('web', { marker: 'retry', objects: [added] }, alice));
    expect(await late.thaw()).toMatchObject(LATE);
    await expectIntact(space, added);
  });

  it('does not purge the history that a repeated uninstall has kept', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['post-delete'] }));
    const late = await heldAt(space, 'post-delete', (use) => space.helm(['uninstall', 'web'], use));
    await late.freeze();
    await ok(space.helm(['uninstall', 'web', '--no-hooks', '--keep-history'], alice));
    expect(await late.thaw()).toMatchObject(LATE);
    expect(await space.statuses('web')).toEqual(['uninstalled']);
  });

  it.each([
    ['alice', []],
    ['bob', []],
    ['alice', ['--keep-history']],
  ])('does not end an overtaken uninstall on the reinstall by %s (%j)', async (user, flags) => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['post-delete'] }));
    const late = await heldAt(space, 'post-delete', (use) => space.helm(['uninstall', 'web'], use), {
      flags,
    });
    await late.freeze();
    await ok(space.helm(['uninstall', 'web', '--no-hooks'], { user }));
    await ok(space.install('web', retry, { user }));
    expect((await late.thaw()).stderr).toContain('[helm-guard:OperationSuperseded]');
    await expectIntact(space);
  });
});
