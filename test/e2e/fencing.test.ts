import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { MAJORS } from '../harness/tools.js';
import { expectDeployed, newSpace, QUIET, refused, unlock } from './shared.js';

describe.concurrent.each(MAJORS)('a holder that wakes after a takeover, on Helm %i', (major) => {
  it.each([
    ['pre-upgrade', true, false],
    ['pre-upgrade', true, true],
    ['pre-upgrade', false, true],
    ['post-upgrade', true, false],
    ['post-upgrade', false, false],
    ['post-upgrade', false, true],
  ])('changes nothing from its %s hook (succeeds: %s, atomic: %s)', async (event, succeeds, atomic) => {
    const space = await newSpace(major);
    const objects = [configMap('added')];
    await ok(space.install('web'));
    const flags = atomic ? [space.atomic, '--cleanup-on-fail'] : [];
    const command = space.upgrade(
      'web',
      { marker: 'late', objects, hooks: [event] },
      { user: 'alice', flags },
    );
    const late = await Held.at(space, 'web', event, command);
    await late.freeze(succeeds);
    await unlock(space, 2);
    expect(await space.upgrade('web', { marker: 'successor', objects }, { user: 'bob' })).toMatchObject(
      QUIET,
    );

    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    expect(await space.statuses('web')).toEqual(['superseded', 'failed', 'deployed']);
    await expectDeployed(space, 'successor');
    expect(await space.get(objects[0]!)).toBeDefined();
    expect(await space.upgrade('web', { marker: 'again' }, { user: 'alice' })).toMatchObject(QUIET);
  });

  it("may still run the release's tests", async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    await unlock(space, 2);
    await ok(space.upgrade('web', { hooks: ['test'] }, { user: 'bob' }));
    const test = await Held.at(space, 'web', 'test', space.helm(['test', 'web'], { user: 'alice' }));
    expect(await test.finish()).toMatchObject(QUIET);
  });

  it('cannot become deployed under the same credential either', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const command = space.upgrade('web', { marker: 'late', hooks: ['post-upgrade'] }, { user: 'alice' });
    const late = await Held.at(space, 'web', 'post-upgrade', command);
    await late.freeze();
    await unlock(space, 2);
    await ok(space.upgrade('web', { marker: 'successor' }, { user: 'alice' }));
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'successor');
  });

  it('is refused while its successor still runs', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const late = await heldUpgrade(space);
    await late.freeze();
    await unlock(space, 2);
    const command = space.upgrade('web', { marker: 'successor', hooks: ['post-upgrade'] }, { user: 'bob' });
    const successor = await Held.at(space, 'web', 'post-upgrade', command);
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    expect(await successor.finish()).toMatchObject(QUIET);
    await expectDeployed(space, 'successor');
  });

  it('cannot uninstall its successor as an atomic install that fails', async () => {
    const space = await newSpace(major);
    const flags = [space.atomic, '--timeout=15s'];
    const command = space.install('web', { hooks: ['post-install'] }, { user: 'alice', flags });
    const late = await Held.at(space, 'web', 'post-install', command);
    await late.freeze(false);
    await unlock(space, 1);
    await ok(space.upgrade('web', { marker: 'successor' }, { user: 'bob' }));
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'successor');
  });

  it('cannot supersede its successor as a rollback that began unguarded', async () => {
    const space = await newSpace(major, { mode: 'off' });
    await ok(space.install('web', { hooks: ['post-rollback'] }));
    const late = await Held.at(
      space,
      'web',
      'post-rollback',
      space.helm(['rollback', 'web', '1'], { user: 'alice' }),
    );
    await late.freeze();
    await space.startGuarding();
    await unlock(space, 2);
    await ok(space.upgrade('web', { marker: 'successor' }, { user: 'bob' }));
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'successor');
  });

  it('cannot go on with an uninstall', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-delete'] }));
    const late = await Held.at(
      space,
      'web',
      'pre-delete',
      space.helm(['uninstall', 'web'], { user: 'alice' }),
    );
    await late.freeze();
    await unlock(space, 1);
    await ok(space.upgrade('web', { marker: 'successor' }, { user: 'bob' }));
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'successor');
  });

  it('cannot overwrite a revision that took the number of its deleted record', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const late = await heldUpgrade(space);
    await late.freeze();
    await space.remove(space.record('web', 2));
    await ok(space.upgrade('web', { marker: 'successor' }, { user: 'bob' }));
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'successor');
  });
});
