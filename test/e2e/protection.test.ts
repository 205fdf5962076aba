import { describe, expect, it } from 'vitest';
import { Held, heldAt, heldUpgrade, hookJob } from '../harness/held.js';
import { asHook, clusterRole, configMap, INVALID } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, expectDeployed, newSpace, QUIET, refused, unlock, warned } from './shared.js';

const PROTECTED = refused('ReleaseProtected');

function annotate(space: Space, rules: object[] | string) {
  const text = typeof rules === 'string' ? rules : JSON.stringify(rules);
  return space.kubectl([
    'annotate',
    '--overwrite',
    'namespace',
    space.name,
    `helm-guard.io/protect-rules=${text}`,
  ]);
}

/** A replica learns of a policy in milliseconds, which is less than Helm needs to start. */
const protect = (space: Space, ...rules: object[]) => ok(annotate(space, rules));

describe.concurrent.each(MAJORS)('protection on Helm %i', (major) => {
  it.each([[[]], [['--no-hooks']], [['--keep-history']], [['--wait', '--timeout=5s']]])(
    'refuses an uninstall with %j, which deletes nothing and runs no hook, until it is lifted',
    async (flags) => {
      const space = await newSpace(major, { protect: 'uninstall' });
      await ok(space.install('web', { hooks: ['pre-delete', 'post-delete'] }));
      const result = await space.helm(['uninstall', 'web'], { flags });
      expect(result).toMatchObject(PROTECTED);
      expect(result.stderr).toContain(`kubectl label namespace/${space.name} helm-guard.io/protect-`);
      await expectDeployed(space, 'first');
      for (const event of ['pre-delete', 'post-delete'])
        expect(await space.get(hookJob('web', event))).toBeUndefined();
      expect(await space.upgrade('web', { marker: 'second' })).toMatchObject(QUIET);

      await ok(space.label('protect-'));
      expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
      expect([await space.statuses('web'), await space.marker('web')]).toEqual([[], undefined]);
    },
  );

  it('keeps the hook object that an uninstall would delete first, and lets an upgrade replace it', async () => {
    const space = await newSpace(major, { protect: 'uninstall' });
    const hook = asHook(configMap('setup'), 'pre-install,pre-upgrade,pre-delete');
    await ok(space.install('web', { objects: [hook] }));
    expect(await space.upgrade('web', { objects: [hook] })).toMatchObject(QUIET);
    const before = await space.get(hook);
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(PROTECTED);
    expect(await space.get(hook)).toEqual(before);
    await expectDeployed(space, 'first');
  });

  it('stops a k3s job that uninstalls a failed network plugin, however often it tries', async () => {
    const space = await newSpace(major, { protect: 'uninstall' });
    const { user } = await Pod.start(space, 'helm-install-web-x7k2p');
    const flags = ['--labels=helmcharts.helm.cattle.io/configHash=abc'];
    await ok(space.install('web', {}, { user, flags }));
    expect((await space.upgrade('web', { objects: [INVALID] }, { user, flags })).code).toBe(1);
    for (let tries = 0; tries < 3; tries++)
      expect(await space.helm(['uninstall', 'web'], { user })).toMatchObject(PROTECTED);
    expect([await space.statuses('web'), await space.marker('web')]).toEqual([
      ['deployed', 'failed'],
      'first',
    ]);
    expect(await space.upgrade('web', { marker: 'mended' }, { user, flags })).toMatchObject(QUIET);
  });

  it('freezes every operation, but not one that has begun, nor its automatic rollback', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const values = { marker: 'bad', hooks: ['post-upgrade'] };
    const upgrade = await heldAt(space, 'post-upgrade', (use) =>
      space.upgrade('web', values, { ...use, flags: [space.atomic] }),
    );
    await ok(space.label('protect=all'));
    expect((await upgrade.finish(false)).stderr).toContain('has been rolled back');
    for (const start of [
      () => space.install('other'),
      () => space.upgrade('web', { marker: 'frozen' }),
      () => space.helm(['rollback', 'web', '2']),
      () => space.helm(['uninstall', 'web']),
    ])
      expect(await start()).toMatchObject(PROTECTED);
    await expectDeployed(space, 'first');
    expect(await space.statuses('other')).toEqual([]);
  });

  it('lets a release that has never deployed be cleaned up', async () => {
    const space = await newSpace(major, { protect: 'uninstall' });
    const objects = [INVALID, asHook(configMap('setup'), 'pre-install,pre-delete')];
    expect((await space.install('web', { objects }, { flags: [space.atomic] })).stderr).toContain(
      'has been uninstalled',
    );
    await space.install('web', { objects });
    await space.upgrade('web', { objects });
    expect(await space.statuses('web')).toEqual(['failed', 'failed']);
    expect(await space.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual([]);
  });

  it('admits only the named writers, for the named releases and operations, until the given time', async () => {
    const space = await newSpace(major);
    for (const name of ['web', 'free']) await ok(space.install(name));
    const rule = {
      releases: ['w*'],
      operations: ['upgrade'],
      except: { users: ['ali*'] },
      reason: 'the pipeline owns it',
    };
    await protect(space, rule);
    const result = await space.upgrade('web', {}, { user: 'bob' });
    expect(result).toMatchObject(PROTECTED);
    expect(result.stderr).toContain('rule 1 of helm-guard.io/protect-rules (the pipeline owns it)');
    expect(await space.upgrade('web', {}, { user: 'alice' })).toMatchObject(QUIET);
    expect(await space.upgrade('free', {}, { user: 'bob' })).toMatchObject(QUIET);
    expect(await space.helm(['rollback', 'web'], { user: 'bob' })).toMatchObject(QUIET);

    await protect(space, { ...rule, except: { groups: ['people'] } });
    expect(await space.upgrade('web', {}, { user: 'bob' })).toMatchObject(QUIET);
    await protect(
      space,
      { ...rule, until: '2020-01-01T00:00:00Z' },
      { releases: ['free'], until: '2999-01-01T01:00:00+01:00' },
    );
    expect(await space.upgrade('web', {}, { user: 'bob' })).toMatchObject(QUIET);
    expect((await space.upgrade('free')).stderr).toContain(
      'rule 2 of helm-guard.io/protect-rules, until 2999-01-01T00:00:00Z',
    );
  });

  it('only warns in warn mode, and refuses bad rules with their cause', async () => {
    const space = await newSpace(major, { mode: 'warn', protect: 'all' });
    expect(await space.install('web')).toMatchObject(warned('ReleaseProtected'));
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(warned('ReleaseProtected'));
    expect([await space.statuses('web'), await space.marker('web')]).toEqual([[], undefined]);
    const bad = await annotate(space, '- releases: [web]\n  until: tomorrow');
    expect(bad).toMatchObject(refused('InvalidPolicy'));
    expect(bad.stderr).toContain('rule 1: until must be a date and time');
    expect(await space.label('protect=yes')).toMatchObject(refused('InvalidPolicy'));
  });

  it('is reported by check and run before Helm starts', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await protect(space, { releases: ['web'], except: { users: ['alice'] }, reason: 'a freeze' });
    const bob = { user: 'bob' };
    expect(await space.cli(['check', 'web', CHART], bob)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('(a freeze)'),
    });
    for (const args of [
      ['upgrade', '--install', 'web', CHART],
      ['uninstall', 'web'],
    ])
      expect(await space.cli(['run', '--', ...args], bob)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/ReleaseProtected.*\nHelm was not run/),
      });
    expect(await space.events('ReleaseProtected')).toEqual([]);
    await ok(space.cli(['check', 'web', CHART], { user: 'alice' }));
    await ok(space.cli(['run', '--', 'upgrade', 'web', CHART], { user: 'alice' }));
  });

  it('keeps a cluster-scoped hook, and an object that has lost its metadata, from a refused uninstall', async () => {
    const [hooked, edited] = [
      await newSpace(major, { protect: 'uninstall' }),
      await newSpace(major, { protect: 'uninstall' }),
    ];
    const role = asHook(clusterRole(hooked.name), 'pre-install,pre-delete');
    await ok(hooked.install('web', { objects: [role] }));
    await ok(edited.install('web'));
    await ok(
      edited.kubectl(['replace', '-f', '-'], {
        input: JSON.stringify(configMap('web-config', { marker: 'hotfix' })),
      }),
    );
    for (const space of [hooked, edited])
      expect(await space.helm(['uninstall', 'web'])).toMatchObject(PROTECTED);
    expect([await hooked.get(role), await edited.marker('web')]).toEqual([expect.anything(), 'hotfix']);
  });

  it('leaves tests alone, whose hooks may be pre-delete hooks too', async () => {
    const space = await newSpace(major, { protect: 'uninstall' });
    await ok(space.install('web', { objects: [asHook(configMap('check'), 'test,pre-delete')] }));
    for (let runs = 0; runs < 2; runs++) expect(await space.helm(['test', 'web'])).toMatchObject(QUIET);
  });

  it('changes no record for an operation that it refuses', async () => {
    const space = await newSpace(major);
    for (const name of ['web', 'gone']) await ok(space.install(name));
    await ok(space.upgrade('web'));
    await ok(space.helm(['uninstall', 'gone', '--keep-history']));
    await ok(space.label('protect=all'));
    const configuration = ['get', 'validatingwebhookconfiguration', 'helm-guard', '-o', 'json'];
    await eventually(async () =>
      expect(await ok(space.kubectl(configuration))).toContain(`"${space.name}\\"`),
    );
    expect(await space.upgrade('web', {}, { flags: ['--history-max=2'] })).toMatchObject(PROTECTED);
    expect(await space.upgrade('gone', {}, { flags: ['--install'] })).toMatchObject(PROTECTED);
    expect([await space.statuses('web'), await space.statuses('gone')]).toEqual([
      ['superseded', 'deployed'],
      ['uninstalled'],
    ]);
  });

  it.each([
    [
      'its early history is gone',
      async (space: Space) => {
        await space.upgrade('web', { objects: [INVALID] });
        await space.remove(space.record('web', 1));
      },
    ],
    [
      'its uninstall was interrupted',
      async (space: Space) => {
        await (await heldAt(space, 'pre-delete', (use) => space.helm(['uninstall', 'web'], use))).abandon();
        await unlock(space, 1);
        await space.upgrade('web', { objects: [INVALID] });
      },
    ],
  ])('does not take a release for one that never deployed when %s', async (_, damage) => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-delete'] }));
    await damage(space);
    await ok(space.label('protect=uninstall'));
    expect(new Set(await space.statuses('web'))).toEqual(new Set(['failed']));
    expect(await space.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(PROTECTED);
  });

  it('does not end an uninstall that has begun', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { hooks: ['pre-delete'] }));
    const uninstall = await Held.at(space, 'web', 'pre-delete', space.helm(['uninstall', 'web']));
    await ok(space.label('protect=all'));
    expect(await uninstall.finish()).toMatchObject(QUIET);
    expect(await space.statuses('web')).toEqual([]);
  });
});

describe.concurrent.each(MAJORS)("a controller's release, on Helm %i", (major) => {
  it.each([
    ['Flux', { objects: [configMap('app', {}, { labels: { 'helm.toolkit.fluxcd.io/name': 'web' } })] }, []],
    ['k3s', {}, ['--labels=helmcharts.helm.cattle.io/configHash=abc']],
  ])(
    'warns a person who changes what %s manages, unless a rule speaks',
    async (controller, values, flags) => {
      const space = await newSpace(major);
      const { user } = await Pod.start(space, 'controller');
      await ok(space.install('web', values, { user, flags }));
      expect(await space.upgrade('web', values, { user })).toMatchObject(QUIET);
      for (const start of [() => space.helm(['rollback', 'web', '1']), () => space.upgrade('web')])
        expect(await start()).toMatchObject({
          code: 0,
          stderr: expect.stringContaining(`is managed by ${controller}`),
        });

      await (await heldUpgrade(space, 'web', { user }, values)).finish();
      await protect(space, { releases: ['web'], except: { users: ['admin'] } });
      expect(await space.helm(['rollback', 'web', '1'])).toMatchObject(QUIET);
      await ok(annotate(space, ''));
      expect(await space.helm(['uninstall', 'web'])).toMatchObject(warned('ManagedElsewhere'));
      await eventually(async () =>
        expect((await space.events('ManagedElsewhere'))[0]).toMatch(/Actor: admin$/),
      );
    },
  );
});
