import { mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CLI } from '../harness/client.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok, type Command } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';
import { helmOf, MAJORS, ROOT, tool } from '../harness/tools.js';
import { chartOf, client, eventually, expectDeployed, newSpace, refused } from './shared.js';

const PAGE = readFileSync(join(ROOT, 'docs/how-to.md'), 'utf8');

/** Gives a function that runs one of the section's code blocks in a shell, beside the given charts. */
function section(title: string, space: Space, charts: Record<string, string>): (block: number) => Command {
  const text = PAGE.split('\n## ').find((part) => part.startsWith(title))!;
  const blocks = Array.from(text.matchAll(/```sh\n(.*?)```/gs), ([, code]) => code!);
  const [bin, cwd] = [mkdtempSync(join(client.dir, 'bin-')), mkdtempSync(join(client.dir, 'work-'))];
  const programs = { helm: helmOf(space.major), kubectl: tool('kubectl'), 'helm-guard': CLI };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  for (const [name, path] of Object.entries(charts)) symlinkSync(path, join(cwd, name));
  const env = { PATH: [bin, dirname(process.execPath), process.env.PATH].join(':') };
  return (block) => client.run('bash', ['-ec', blocks[block]!.replaceAll('shop', space.name)], { cwd, env });
}

async function uidOf(space: Space, name: string): Promise<string> {
  return (await space.get(configMap(name)))!.metadata.uid!;
}

describe.concurrent.each(MAJORS)('the how-to page on Helm %i', (major) => {
  it('frees a stuck release', async () => {
    const space = await newSpace(major);
    const step = section('Free a stuck release', space, { chart: CHART });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    expect(await ok(step(0))).toContain('the upgrade of revision 2 by alice');
    await ok(step(1));
    await ok(step(2));
    await expectDeployed(space, 'first');
  });

  it('deploys from CI', async () => {
    const space = await newSpace(major);
    expect(await section('Deploy from CI', space, { chart: CHART })(0)).toMatchObject({ code: 0 });
    await expectDeployed(space, 'first');
  });

  it('migrates existing objects', async () => {
    const space = await newSpace(major);
    const step = section('Migrate', space, { chart: chartOf([configMap('app')]) });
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
    const step = section('Split', space, { chart: chartOf([app]), 'cache-chart': chartOf([cache], 'cache') });
    await ok(step(0));
    await ok(step(1));
    expect([await space.ownerOf(app), await space.ownerOf(cache)]).toEqual(['store', 'cache']);
    expect([await uids(), await space.statuses('web')]).toEqual([before, []]);
  });

  it('protects a release, and lifts the protection', async () => {
    const space = await newSpace(major);
    const step = section('Protect', space, {});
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
