import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { eventually, expectDeployed, newSpace, refused, warned } from '../e2e/shared.js';
import { codesIn } from '../harness/guard.js';
import { endJob, heldUpgrade, hookStarted } from '../harness/held.js';
import { configMap, INVALID } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok, until } from '../harness/processes.js';
import { record } from '../harness/recordings.js';
import type { Space } from '../harness/space.js';
import { memberOf } from '../harness/tenant.js';
import { expectSameRequests, inBothWorlds, recordedSpace } from './flux-and-nelm.js';
import { Flux, helmRelease } from './flux.js';

const PROGRAM = process.env.TEST_HELM_CONTROLLER;
const REMEDIATES = { remediation: { remediateLastFailure: true } };

describe.skipIf(!PROGRAM)("Flux's helm-controller", () => {
  let flux: Flux;
  beforeAll(async () => {
    flux = new Flux(PROGRAM!, await recordedSpace());
    await flux.install();
  });
  afterAll(() => flux.stop());

  async function deploy(space: Space, spec: object, name = 'web'): Promise<void> {
    await flux.declare(space, spec, name);
    await flux.reaches(space, 'Ready', name);
  }

  async function passHook(space: Space, event: string): Promise<void> {
    await endJob(space, await hookStarted(space, 'web', event));
  }

  const dataOf = async (space: Space, name: string) => (await space.get(configMap(name)))?.data;

  const ORDINARY: Record<string, (space: Space) => Promise<void>> = {
    async life(space) {
      await deploy(space, { maxHistory: 2, values: { objects: [configMap('old')] } });
      for (const marker of ['second', 'third']) await deploy(space, { maxHistory: 2, values: { marker } });
      expect([await space.marker('web'), await dataOf(space, 'old')]).toEqual(['third', undefined]);
      await flux.remove(space);
    },
    async test(space) {
      await flux.declare(space, { test: { enable: true }, values: { hooks: ['test'] } });
      await passHook(space, 'test');
      expect(await flux.reaches(space, 'TestSuccess')).toBe('TestSucceeded');
    },
    async rollback(space) {
      await deploy(space, {});
      await flux.declare(space, {
        upgrade: REMEDIATES,
        values: { marker: 'bad', objects: [configMap('new'), INVALID] },
      });
      expect(await flux.reaches(space, 'Remediated')).toBe('RollbackSucceeded');
      await expectDeployed(space, 'first');
    },
    async reinstall(space) {
      await flux.declare(space, { install: REMEDIATES, values: { objects: [INVALID] } });
      expect(await flux.reaches(space, 'Remediated')).toBe('UninstallSucceeded');
      await deploy(space, {});
      await expectDeployed(space, 'first');
    },
    async drift(space) {
      await deploy(space, { driftDetection: { mode: 'enabled' }, values: { objects: [configMap('gone')] } });
      // A recorded account makes the drift, so that the replay makes it too.
      const { user } = await Pod.start(await recordedSpace(), `person-${space.name}`);
      await ok(
        space.kubectl(['patch', 'configmap/web-config', '--type=merge', '-p={"data":{"marker":"drifted"}}'], {
          user,
        }),
      );
      await ok(space.kubectl(['delete', 'configmap/gone'], { user }));
      await flux.reconcile(space);
      await eventually(async () =>
        expect([await space.marker('web'), await dataOf(space, 'gone')]).toEqual(['first', { key: 'value' }]),
      );
    },
    async impersonation(space) {
      await memberOf(space, 'admin');
      for (const marker of ['first', 'second'])
        await deploy(space, { serviceAccountName: 'admin', values: { marker } });
      await expectDeployed(space, 'second');
      await flux.remove(space);
    },
  };

  it.concurrent.each(Object.entries(ORDINARY))(
    '%s: is silent, and sends and gets what it does unguarded',
    async (name, scenario) => {
      const [guarded, plain] = await inBothWorlds(scenario);
      await expectSameRequests(guarded, plain);
      expect(codesIn(guarded)).toEqual([]);
      if (name !== 'impersonation') await record(`flux-${name}`, guarded);
    },
  );

  it.concurrent('locks and uninstalls a release whose records are in another namespace', async () => {
    const [target, storage] = [await newSpace(4), await newSpace(4)];
    const spec = { storageNamespace: storage.name };
    await deploy(target, { ...spec, values: { objects: [configMap('old')] } });
    await flux.declare(target, { ...spec, values: { marker: 'second', hooks: ['pre-upgrade'] } });
    const hook = await hookStarted(target, 'web', 'pre-upgrade');
    expect([...codesIn(target), ...codesIn(storage)]).toEqual([]);
    expect(await storage.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
      refused('ReleaseBusy'),
    );
    await endJob(target, hook);
    await flux.reaches(target);
    expect([await target.marker('web'), await dataOf(target, 'old')]).toEqual(['second', undefined]);
    await flux.remove(target);
    expect([await target.marker('web'), await storage.statuses('web')]).toEqual([undefined, []]);
  });

  it.concurrent.each(['by itself', 'through a rule'])(
    'takes over an existing object %s, and prunes its own fields later',
    async (how) => {
      const space = await newSpace(4);
      await space.apply([configMap('app', { a: 'old' })]);
      const { uid } = (await space.get(configMap('app')))!.metadata;
      if (how === 'through a rule') {
        await ok(space.setPolicy('unowned', [{ release: 'web', names: ['app'] }]));
        await until('the adoption', () => space.ownerOf(configMap('app')));
      }
      await deploy(space, { values: { objects: [configMap('app', { a: 'new', b: 'new' })] } });
      await deploy(space, { values: { objects: [configMap('app', { b: 'newer' })] } });
      const adopted = (await space.get(configMap('app')))!;
      expect([adopted.metadata.uid, adopted.data]).toEqual([uid, { b: 'newer' }]);
    },
  );

  it.concurrent('keeps an existing object when it uninstalls the failed install that took it', async () => {
    const space = await newSpace(4);
    await space.apply([configMap('app')]);
    await flux.declare(space, {
      install: REMEDIATES,
      timeout: '3s',
      values: { objects: [configMap('app'), INVALID] },
    });
    // Flux waits in vain for the object to go, and then reports that the uninstall has failed.
    await flux.reaches(space, 'Remediated', 'web', 'False');
    expect(await space.statuses('web')).toEqual([]);
    expect(await dataOf(space, 'app')).toEqual({ key: 'value' });
    await deploy(space, { values: { objects: [configMap('app')] } });
    await expectDeployed(space, 'first');
  });

  it.concurrent(
    'rolls a failed upgrade back past an object that it has handed to another release',
    async () => {
      const space = await newSpace(4);
      const spec = { upgrade: REMEDIATES, values: { objects: [configMap('app', { of: 'web' })] } };
      await deploy(space, spec);
      await ok(space.setPolicy('unowned', [{ release: 'next', from: 'web', names: ['app'] }]));
      await deploy(space, { values: { objects: [configMap('app', { of: 'next' })] } }, 'next');
      await flux.declare(space, { ...spec, values: { marker: 'bad', objects: [INVALID] } });
      expect(await flux.reaches(space, 'Remediated')).toBe('RollbackSucceeded');
      await expectDeployed(space, 'first');
      await deploy(space, { values: { marker: 'second' } });
      await flux.remove(space);
      expect([await space.ownerOf(configMap('app')), await dataOf(space, 'app')]).toEqual([
        'next',
        { of: 'next' },
      ]);
    },
  );

  it.concurrent("cannot take another release's object", async () => {
    const space = await newSpace(4);
    await ok(space.install('other', { objects: [configMap('app')] }));
    await flux.declare(space, { values: { objects: [configMap('app')] } });
    await eventually(async () =>
      expect(JSON.stringify(await space.get(helmRelease()))).toContain('[helm-guard:OwnershipConflict]'),
    );
    expect([await space.ownerOf(configMap('app')), await space.marker('web')]).toEqual(['other', undefined]);
  });

  it.concurrent("fails a person's pending upgrade, which then cannot overwrite Flux's", async () => {
    const space = await newSpace(4);
    await deploy(space, {});
    const held = await heldUpgrade(space, 'web', { flags: ['--force-conflicts'] });
    await deploy(space, { values: { marker: 'flux' } });
    expect(await held.finish()).toMatchObject(refused('OperationSuperseded'));
    await expectDeployed(space, 'flux');
    const byHand = await space.upgrade('web', {}, { user: 'bob', flags: ['--force-conflicts'] });
    expect(byHand).toMatchObject(warned('ManagedElsewhere'));
  });

  it('installs, upgrades and uninstalls twenty releases at once in silence', async () => {
    const space = await newSpace(4);
    const names = Array.from({ length: 20 }, (_, n) => `web${n}`);
    const live = async (name: string) => {
      await deploy(space, { values: { objects: [configMap(`${name}-old`)] } }, name);
      await deploy(space, { values: { marker: 'second' } }, name);
      const statuses = await space.statuses(name);
      await flux.remove(space, name);
      return statuses;
    };
    expect(await Promise.all(names.map(live))).toEqual(names.map(() => ['superseded', 'deployed']));
    expect(await ok(space.kubectl(['get', 'configmaps,secrets', '-o=name']))).not.toContain('web');
    expect(codesIn(space)).toEqual([]);
  });

  it('carries on after it was killed in an install, upgrade, test, rollback and uninstall', async () => {
    const reach: Record<string, (space: Space, values: object) => Promise<unknown>> = {
      'post-install': (space, values) => flux.declare(space, { values }),
      'post-upgrade': (space, values) => deploy(space, {}).then(() => flux.declare(space, { values })),
      test: (space, values) => flux.declare(space, { test: { enable: true }, values }),
      'post-rollback': (space, values) =>
        deploy(space, { values }).then(() =>
          flux.declare(space, { upgrade: REMEDIATES, values: { objects: [INVALID] } }),
        ),
      'pre-delete': (space, values) => deploy(space, { values }).then(() => space.remove(helmRelease())),
    };
    const phases = await Promise.all(
      Object.entries(reach).map(async ([event, start]) => {
        const space = await newSpace(4);
        await start(space, { hooks: [event] });
        return { event, space, hook: await hookStarted(space, 'web', event) };
      }),
    );
    await flux.kill();
    for (const { event, space, hook } of phases) {
      await endJob(space, hook);
      if (event !== 'pre-delete') await flux.declare(space, { values: { marker: 'again' } });
    }
    await flux.start();
    for (const { event, space } of phases) {
      if (event === 'pre-delete') {
        await passHook(space, event);
        await flux.remove(space);
        await ok(space.install('web', { marker: 'again' }));
      } else await flux.reaches(space);
      await expectDeployed(space, 'again');
      expect(codesIn(space).filter((code) => code !== 'ReleaseStuck' && code !== 'ReleaseRecovered')).toEqual(
        [],
      );
      await record(`flux-killed-${event}`, space);
    }
  });
});
