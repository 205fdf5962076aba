import { describe, expect, it } from 'vitest';
import { guardLog } from '../harness/guard.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap, INVALID, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { memberOf } from '../harness/tenant.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, newSpace, QUIET, REFUSED_ONCE, unlock } from './shared.js';

/** alice's upgrade, which would have pruned `old`, is dead and fenced. */
async function fence(space: Space): Promise<void> {
  const objects = [configMap('old'), configMap('older')];
  await ok(space.install('web', { objects }));
  await (await heldUpgrade(space)).abandon();
  await unlock(space, 2);
  await ok(space.upgrade('web', { objects }, { user: 'bob' }));
}

function operationsIn(space: Space): string[] {
  const lines = guardLog(client)
    .split('\n')
    .filter((line) => line.includes(`"namespace":"${space.name}"`));
  return lines
    .map((line) => JSON.parse(line))
    .map(
      (e) => `${e.release} ${e.revision} ${e.chart}-${e.chartVersion} ${e.operation} ${e.user} ${e.outcome}`,
    );
}

describe.concurrent.each(MAJORS)('status on Helm %i', (major) => {
  it('shows the holder, its hook, the fence and the protection, also to members of the namespace', async () => {
    const space = await newSpace(major, { protect: 'uninstall' });
    await fence(space);
    await heldUpgrade(space, 'web', { user: 'carol' }, { objects: [workload('Deployment', 'app')] });
    const shared = [
      /Held by +the upgrade of revision 4 by carol, started \d+s ago/,
      /Fenced +the upgrade of revision 2 by alice, started \d+s ago, for another 23h/,
      /Protected +no uninstall: the label helm-guard.io\/protect=uninstall/,
    ];
    const fromRecords = [
      /Waits for +Job \S+web-pre-upgrade/,
      /Recovery +not while its hook runs/,
      /dead:\n {2}helm-guard unlock web -n \S+ --force/,
    ];
    for (const [user, patterns] of [
      ['admin', [...shared, ...fromRecords]],
      [await memberOf(space, 'admin'), [...shared, ...fromRecords]],
      [await memberOf(space, 'view'), shared],
    ] as const) {
      await eventually(async () => {
        const screen = await ok(space.cli(['status', 'web'], { user }));
        for (const pattern of patterns) expect(screen).toMatch(pattern);
        expect(screen.split('\n').length).toBeLessThan(24);
      });
    }
    expect((await space.cli(['status', '-A'])).stdout).toMatch(
      new RegExp(`${space.name}/web +busy +the upgrade`),
    );
  });

  it('says that a release is free, stuck or not there', async () => {
    const space = await newSpace(major, { recover: 'manual', 'stale-after': '5s' });
    await ok(space.install('web'));
    expect(await ok(space.cli(['status']))).toBe(
      '1 of 1 release(s) are free, with no fence or protection.\n',
    );
    expect(await space.cli(['status', 'other'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no release'),
    });
    await (await heldUpgrade(space)).abandon();
    await eventually(async () => {
      const { code, stdout } = await space.cli(['status', 'web', '-o', 'json']);
      expect([code, JSON.parse(stdout).releases]).toMatchObject([
        1,
        [{ state: 'stuck', recovery: expect.stringContaining('recover is manual') }],
      ]);
    });
  });
});

describe.concurrent.each(MAJORS)('the audit trail on Helm %i', (major) => {
  it("lets a namespace's administrator lift a fence, and says who did", async () => {
    const space = await newSpace(major);
    await fence(space);
    const remove = (name: string) => space.kubectl(['delete', 'configmap', name], { user: 'alice' });
    expect(await remove('old')).toMatchObject(REFUSED_ONCE);
    const user = await memberOf(space, 'admin');
    expect(await ok(space.cli(['unlock', 'web', '--fence'], { user }))).toContain(
      'no longer fences the upgrade of revision 2 by alice',
    );
    expect(await remove('older')).toMatchObject(QUIET);
    expect((await space.get(space.record('web', 3)))?.metadata.annotations).toBeUndefined();
    await eventually(async () =>
      expect((await space.events('FencesLifted'))[0]).toMatch(/Actor: system:serviceaccount:\S+:admin$/),
    );
    await eventually(async () =>
      expect(await ok(space.cli(['status', 'web'], { user }))).not.toContain('Fenced'),
    );
  });

  it.each([
    [
      'the annotation',
      (space: Space) =>
        space.kubectl(['annotate', 'secret', 'sh.helm.release.v1.web.v2', 'helm-guard.io/unlock=true'], {
          user: 'dave',
        }),
    ],
    ['the command', (space: Space) => space.cli(['unlock', 'web', '--force'], { user: 'dave' })],
  ])('names who unlocked by %s, in the history and in an Event', async (_, ask) => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    await ok(ask(space));
    await eventually(async () => {
      expect((await space.history('web'))[1]?.description).toMatch(
        /by alice did not finish; an unlock was requested by dave/,
      );
      expect((await space.events('ReleaseUnlocked'))[0]).toMatch(/Actor: dave$/);
      expect(operationsIn(space).at(-1)).toMatch(/^web 2 .* unlocked$/);
    });
  });

  it('logs the start and the end of each operation once', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', {}, { user: 'alice' }));
    await space.upgrade('web', { objects: [INVALID] }, { user: 'bob', flags: [space.atomic] });
    await (await heldUpgrade(space, 'web', { user: 'carol' })).abandon();
    await space.helm(['rollback', 'web', '1'], { user: 'bob' });
    await unlock(space, 4);
    await ok(space.helm(['uninstall', 'web'], { user: 'dave' }));
    const expected = [
      [1, 'install alice', 'deployed'],
      [2, 'upgrade bob', 'failed'],
      [3, 'rollback bob', 'deployed'],
      [4, 'upgrade carol', 'unlocked'],
      [4, 'uninstall dave', 'uninstalled'],
    ].flatMap(([revision, what, end]) =>
      ['started', end].map((outcome) => `web ${revision} app-0.1.0 ${what} ${outcome}`),
    );
    await eventually(() => expect(operationsIn(space).toSorted()).toEqual(expected.toSorted()));
  });
});
