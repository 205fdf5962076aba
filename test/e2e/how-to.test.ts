import { describe, expect, it } from 'vitest';
import { heldUpgrade } from '../harness/held.js';
import { section } from '../harness/manual.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { chartOf, eventually, expectDeployed, newSpace, refused } from './shared.js';

async function uidOf(space: Space, name: string): Promise<string> {
  return (await space.get(configMap(name)))!.metadata.uid!;
}

describe.concurrent.each(MAJORS)('the how-to page on Helm %i', (major) => {
  it('frees a stuck release', async () => {
    const space = await newSpace(major);
    const step = section('how-to.md', 'Free a stuck release', space, { chart: CHART });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    expect(await ok(step(0))).toContain('the upgrade of revision 2 by alice');
    await ok(step(1));
    await ok(step(2));
    await expectDeployed(space, 'first');
  });

  it('deploys from CI', async () => {
    const space = await newSpace(major);
    expect(await section('how-to.md', 'Deploy from CI', space, { chart: CHART })(0)).toMatchObject({
      code: 0,
    });
    await expectDeployed(space, 'first');
  });

  it('migrates existing objects', async () => {
    const space = await newSpace(major);
    const step = section('how-to.md', 'Migrate', space, { chart: chartOf([configMap('app')]) });
    const { uid } = (await space.create(configMap('app'))).metadata;
    expect(await step(0)).toMatchObject({ code: 1, stdout: expect.stringContaining('unowned') });
    await ok(step(1));
    expect([await space.ownerOf(configMap('app')), await uidOf(space, 'app')]).toEqual(['web', uid]);
  });

  it('splits and renames a release', async () => {
    const space = await newSpace(major);
    const [app, cache] = [configMap('app'), configMap('cache')];
    await ok(space.helm(['install', 'web', chartOf([app, cache])]));
    const uids = () => Promise.all([uidOf(space, 'app'), uidOf(space, 'cache')]);
    const before = await uids();
    const step = section('how-to.md', 'Split', space, {
      chart: chartOf([app]),
      'cache-chart': chartOf([cache], 'cache'),
    });
    await ok(step(0));
    await ok(step(1));
    expect([await space.ownerOf(app), await space.ownerOf(cache)]).toEqual(['store', 'cache']);
    expect([await uids(), await space.statuses('web')]).toEqual([before, []]);
  });

  it('protects a release, and lifts the protection', async () => {
    const space = await newSpace(major);
    const step = section('how-to.md', 'Protect', space, {});
    await ok(space.install('web'));
    await ok(step(0));
    await ok(step(1));
    await eventually(async () =>
      expect(await space.upgrade('web')).toMatchObject(refused('ReleaseProtected')),
    );
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(refused('ReleaseProtected'));
    await ok(step(2));
    await eventually(() => ok(space.helm(['uninstall', 'web'])));
    expect(await space.statuses('web')).toEqual([]);
  });
});
