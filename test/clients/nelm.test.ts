import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  client,
  eventually,
  expectDeployed,
  expectRecovered,
  newSpace,
  QUIET,
  refused,
} from '../e2e/shared.js';
import { codesIn } from '../harness/guard.js';
import { Held, heldUpgrade } from '../harness/held.js';
import { configMap, widget, widgetDefinition, workload } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok, type Command } from '../harness/processes.js';
import { record } from '../harness/recordings.js';
import { CHART, type Space, type Values } from '../harness/space.js';
import { expectSameRequests, inBothWorlds, recordedSpace } from './flux-and-nelm.js';

const PROGRAM = process.env.TEST_NELM;

/** Nelm for the release `web`, with the token of a pod of its own. */
async function nelmIn(space: Space, podName = 'first', env = {}) {
  const pod = await Pod.start(await recordedSpace(), `nelm-${space.name}-${podName}`);
  const call = (verb: string, ...args: string[]): Command =>
    client.run(PROGRAM!, ['release', verb, '-n', space.name, '-r', 'web', ...args], { user: pod.user, env });
  const install = (values: Values, ...flags: string[]): Command => {
    const file = join(client.dir, `${space.name}.yaml`);
    writeFileSync(file, JSON.stringify(values));
    return call('install', '--values', file, ...flags, CHART);
  };
  return { pod, call, install };
}

async function life(space: Space, env = {}): Promise<void> {
  const { install, call } = await nelmIn(space, 'first', env);
  await ok(install({ objects: [configMap('old')] }));
  await ok(install({ marker: 'second' }));
  expect(await space.get(configMap('old'))).toBeUndefined();
  await ok(call('rollback', '1'));
  await expectDeployed(space, 'first');
  await ok(call('uninstall'));
  expect([await space.statuses('web'), await space.marker('web')]).toEqual([[], undefined]);
}

const ORDINARY: Record<string, (space: Space) => Promise<void>> = {
  life,
  'life-with-native-uninstall': (space) => life(space, { NELM_FEAT_NATIVE_RELEASE_UNINSTALL: 'true' }),
  async 'auto-rollback'(space) {
    const { install } = await nelmIn(space);
    await ok(install({}));
    const upgrade = install(
      { marker: 'bad', objects: [configMap('new')], hooks: ['post-upgrade'] },
      '--auto-rollback',
    );
    expect(await (await Held.at(space, 'web', 'post-upgrade', upgrade)).finish(false)).toMatchObject({
      code: 1,
    });
    await expectDeployed(space, 'first');
  },
};

describe.concurrent.skipIf(!PROGRAM)('Nelm', () => {
  it.each(Object.entries(ORDINARY))(
    '%s: is silent, and sends and gets what it does unguarded',
    async (name, scenario) => {
      const [guarded, plain] = await inBothWorlds(scenario);
      await expectSameRequests(guarded, plain);
      expect(codesIn(guarded)).toEqual([]);
      await record(`nelm-${name}`, guarded);
    },
  );

  it.each([{}, { NELM_FEAT_NATIVE_RELEASE_UNINSTALL: 'true' }])(
    "and a person's Helm keep each other out, with %j",
    async (env) => {
      const space = await newSpace(3);
      const { install, call } = await nelmIn(space, 'first', env);
      await ok(install({}));
      const own = await Held.at(
        space,
        'web',
        'pre-upgrade',
        install({ marker: 'nelm', hooks: ['pre-upgrade'] }),
      );
      expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
        refused('ReleaseBusy'),
      );
      expect(await own.finish()).toMatchObject({ code: 0 });

      await space.remove({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'web-pre-upgrade' } });
      const held = await heldUpgrade(space);
      const raced = await install({ marker: 'raced' });
      expect([raced.code, raced.stdout + raced.stderr]).toEqual([
        1,
        expect.stringContaining('[helm-guard:ReleaseBusy]'),
      ]);
      expect(await call('uninstall')).toMatchObject({ code: 1 });
      await eventually(async () =>
        expect((await space.events('ReleaseBusy')).join()).toContain('uninstall of'),
      );
      expect(await space.marker('web')).toBe('nelm');
      expect(await held.finish()).toMatchObject({ code: 0 });
      await expectDeployed(space, 'held');
    },
  );

  it('goes on at once after its own timeout, which leaves its record pending', async () => {
    const space = await newSpace(4);
    const { install } = await nelmIn(space);
    await ok(install({}));
    expect(await install({ objects: [workload('Deployment', 'app')] }, '--timeout=15s')).toMatchObject({
      code: 1,
    });
    expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);
    expect(await install({ marker: 'again' })).toMatchObject(QUIET);
    await expectDeployed(space, 'again');
    expect(codesIn(space)).toEqual([]);
    await record('nelm-timeout', space);
  });

  it('waits for the hook of its killed run, even where no pod shows the kill', async () => {
    const space = await newSpace(4);
    const { install } = await nelmIn(space);
    await ok(install({}));
    const held = await Held.at(space, 'web', 'pre-upgrade', install({ hooks: ['pre-upgrade'] }));
    await held.kill();
    expect((await install({ marker: 'again' })).stderr.replaceAll(/[\s↵]+/g, ' ')).toContain(
      'a hook is still running',
    );
    await held.endHook();
    await ok(install({ marker: 'again' }));
    await expectDeployed(space, 'again');
  });

  it('is told why a CRD is kept instead of waiting for it to go, and how to go on', async () => {
    const space = await newSpace(4);
    const { install } = await nelmIn(space);
    const group = `${space.name}.example.com`;
    const [definition, instance] = [widgetDefinition(group), widget(group, 'data')];
    await ok(install({ objects: [definition] }));
    await ok(space.install('other', { objects: [instance] }));
    const { code, stdout, stderr } = await install({ marker: 'second' }, '--timeout=30s');
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('[helm-guard:ObjectKept]')]);
    // Nelm wraps its lines.
    const [, advice] = /kubectl (annotate .*=keep)/.exec((stdout + stderr).replaceAll(/[\s↵]+/g, ' '))!;
    await ok(client.kubectl(advice!.split(' ')));
    await ok(install({ marker: 'second' }));
    await expectDeployed(space, 'second');
    expect(await space.ownerOf(instance)).toBe('other');
  });

  it.each(['auto', 'manual'])('carries on after it was killed, with recover=%s', async (recover) => {
    const space = await newSpace(4, { recover });
    const first = await nelmIn(space);
    await ok(first.install({}));
    await (
      await Held.at(
        space,
        'web',
        'post-upgrade',
        first.install({ marker: 'killed', hooks: ['post-upgrade'] }),
      )
    ).abandon();
    await first.pod.remove();
    if (recover === 'auto') await expectRecovered(space, 'web', /pod/);
    expect(await (await nelmIn(space, 'second')).install({ marker: 'again' })).toMatchObject(QUIET);
    await expectDeployed(space, 'again');
    if (recover === 'manual') await record('nelm-killed', space);
  });
});
