import { describe, expect, it } from 'vitest';
import { heldAt, heldUpgrade } from '../harness/held.js';
import { Neighbour } from '../harness/neighbour.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, expectDeployed, newSpace, QUIET, refused } from './shared.js';

const [alice, bob] = [{ user: 'alice' }, { user: 'bob' }];

describe.concurrent.each(MAJORS)('helm test on Helm %i puts no old status back', (major) => {
  it.each([
    ['bob', true, 'deployed'],
    ['alice', true, 'deployed'],
    ['alice', false, 'failed'],
  ])('if %s began it during an upgrade (which succeeds: %s)', async (user, succeeds, status) => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space, 'web', {}, { hooks: ['pre-upgrade', 'test'] });
    const test = await heldAt(space, 'test', (use) => space.helm(['test', 'web'], use), { user });
    await upgrade.finish(succeeds);
    expect(await test.finish()).toMatchObject(refused('OperationSuperseded'));
    expect((await space.statuses('web')).at(-1)).toBe(status);
  });

  it('if the release was uninstalled meanwhile', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['test'] }));
    const test = await heldAt(space, 'test', (use) => space.helm(['test', 'web'], use));
    await ok(space.helm(['uninstall', 'web', '--keep-history'], bob));
    expect(await test.finish()).toMatchObject(refused('OperationSuperseded'));
    expect(await space.statuses('web')).toEqual(['uninstalled']);
  });
});

describe.concurrent.each(MAJORS)('beside another webhook, on Helm %i', (major) => {
  it('keeps the lock for a write that is stored late', async ({ onTestFinished }) => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const neighbour = await Neighbour.start(space);
    onTestFinished(() => neighbour.stop());
    const held = neighbour.holdNext();
    const upgrade = space.upgrade('web', { marker: 'slow' }, alice);
    const answer = await held;
    await eventually(async () => expect(await space.locks()).toMatchObject([{ holder: { revision: 2 } }]));
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    answer(true);
    expect(await upgrade).toMatchObject(QUIET);
    await expectDeployed(space, 'slow');
  });

  it('gives the lock to whichever of two late creates is stored', async ({ onTestFinished }) => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const neighbour = await Neighbour.start(space);
    onTestFinished(() => neighbour.stop());
    const [heldFirst, first] = [neighbour.holdNext(), space.upgrade('web', { marker: 'first in' }, alice)];
    const answerFirst = await heldFirst;
    const [heldSecond, second] = [neighbour.holdNext(), space.upgrade('web', { marker: 'second in' }, bob)];
    const answerSecond = await heldSecond;
    await eventually(async () => expect(JSON.stringify(await space.locks())).toContain('bob'));
    answerFirst(true);
    expect(await first).toMatchObject(QUIET);
    answerSecond(true);
    expect((await second).stderr).toContain('already exists');
    await expectDeployed(space, 'first in');
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it('lets an install be retried that the other webhook refused', async ({ onTestFinished }) => {
    const space = await newSpace(major);
    const neighbour = await Neighbour.start(space);
    onTestFinished(() => neighbour.stop());
    void neighbour.holdNext().then((answer) => answer(false));
    expect((await space.install('web', {}, alice)).code).toBe(1);
    expect(await space.install('web', {}, alice)).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'web'], alice)).toMatchObject(QUIET);
  });
});

it.concurrent.each(MAJORS)(
  'Nelm uninstalls a release of Helm %i, moving its stamp at each write',
  async (major) => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const release = await releaseOf(space, 'web', 1);
    for (const ahead of [1000, 2000]) {
      const info = { status: 'uninstalling', last_deployed: new Date(Date.now() + ahead).toISOString() };
      expect(await store(space, 'bob', 'PUT', toRecord(revised(release, info)))).toEqual([]);
    }
    expect(await space.helm(['rollback', 'web', '1'], alice)).toMatchObject(refused('ReleaseBusy'));
    expect(await space.kubectl(['delete', 'configmap', 'web-config'], bob)).toMatchObject(QUIET);
    expect(await store(space, 'bob', 'DELETE', space.record('web', 1))).toEqual([]);
    await eventually(async () => expect(await space.locks()).toEqual([]));
  },
);
