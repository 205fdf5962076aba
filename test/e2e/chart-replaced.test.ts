import { describe, expect, it } from 'vitest';
import { claim, configMap, INVALID } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { chartOf, newSpace, QUIET, refused, warned } from './shared.js';

const [settings, data, pages] = [configMap('settings'), claim('data'), configMap('pages')];

function deploy(space: Space, chart: string, objects: object[], ...flags: string[]) {
  return space.helm(['upgrade', '--install', 'web', chartOf(objects, chart)], { user: 'alice', flags });
}

describe.concurrent.each(MAJORS)('two charts under one release name, on Helm %i', (major) => {
  it.each(['secret', 'configmap'])(
    'is refused until the printed confirmation is run (%s)',
    async (driver) => {
      const space = await newSpace(major);
      space.driver = driver;
      await ok(deploy(space, 'shop', [settings, data]));
      const result = await deploy(space, 'wiki', [pages], space.atomic);
      expect(result).toMatchObject(refused('ChartReplaced'));
      expect(result.stderr).toMatch(/chart shop with wiki[^]*ConfigMap \S*settings/);
      expect(result.stderr).toMatch(/PersistentVolumeClaim \S*data/);
      expect([await space.statuses('web'), await space.get(pages)]).toEqual([['deployed'], undefined]);

      const [, ...confirmation] = /kubectl .*replace-with=wiki[^\n"]*/.exec(result.stderr)![0].split(' ');
      await ok(space.client.kubectl(confirmation, { user: 'alice' }));
      expect(await deploy(space, 'blog', [pages])).toMatchObject(refused('ChartReplaced'));
      expect(await deploy(space, 'wiki', [pages])).toMatchObject(QUIET);
      expect(await space.get(settings)).toBeUndefined();
    },
  );

  it('takes the confirmation as a label, for that chart alone, and exempts a rollback', async () => {
    const space = await newSpace(major);
    await ok(deploy(space, 'shop', [settings]));
    expect(await deploy(space, 'wiki', [pages], '--labels=helm-guard.io/replace-with=wiki')).toMatchObject(
      QUIET,
    );
    expect(await deploy(space, 'shop', [settings])).toMatchObject(refused('ChartReplaced'));
    expect(await space.helm(['rollback', 'web', '1'])).toMatchObject(QUIET);
  });

  it('is refused for a claim even if other objects stay, and after a failed upgrade', async () => {
    const space = await newSpace(major);
    await ok(deploy(space, 'shop', [settings, data]));
    expect((await deploy(space, 'shop', [settings, data, INVALID])).code).toBe(1);
    expect(await deploy(space, 'wiki', [settings])).toMatchObject(refused('ChartReplaced'));
  });

  it.each([
    ['a renamed chart that keeps some objects and the claim', 'store', [data]],
    ['the same chart, whatever it drops', 'shop', [pages]],
  ])('lets %s pass in silence', async (_, chart, objects) => {
    const space = await newSpace(major);
    await ok(deploy(space, 'shop', [settings, data]));
    expect(await deploy(space, chart, objects)).toMatchObject(QUIET);
  });

  it('lets another chart take the name of an uninstalled release, and only warns in warn mode', async () => {
    const space = await newSpace(major, { mode: 'warn' });
    await ok(deploy(space, 'shop', [settings]));
    await ok(space.helm(['uninstall', 'web', '--keep-history']));
    expect(await deploy(space, 'wiki', [pages])).toMatchObject(QUIET);
    expect(await deploy(space, 'shop', [settings])).toMatchObject(warned('ChartReplaced'));
  });
});
