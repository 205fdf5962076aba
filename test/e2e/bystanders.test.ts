import { describe, expect, it } from 'vitest';
import { heldAt, heldUpgrade, hookJob } from '../harness/held.js';
import { asHook, configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import type { Space, Values } from '../harness/space.js';
import { MAJORS, type Major } from '../harness/tools.js';
import {
  eventually,
  expectDeployed,
  newSpace,
  QUIET,
  refused,
  REFUSED_ONCE,
  TAKING_MAJORS,
  unlock,
} from './shared.js';

const [alice, bob] = [{ user: 'alice' }, { user: 'bob' }];
const common = { objects: [asHook(configMap('settings'), 'pre-install,pre-upgrade,pre-delete')] };

/** alice's upgrade was killed and unlocked, and bob has deployed `values` again since. Her upgrade had the values `held`. */
async function afterKilledUpgrade(major: Major, values: Values = {}, held: Values = {}): Promise<Space> {
  const space = await newSpace(major);
  await ok(space.install('web', values));
  await (await heldUpgrade(space, 'web', {}, held)).kill();
  await unlock(space, 2);
  await ok(space.upgrade('web', values, bob));
  return space;
}

describe.concurrent.each(MAJORS)('whom a lock must leave alone, on Helm %i', (major) => {
  it("the holder's clean-up, after an uninstall under its credential was refused", async () => {
    const space = await newSpace(major);
    const added = configMap('added');
    await ok(space.install('web'));
    const values = { marker: 'bad', objects: [added], hooks: ['post-upgrade'] };
    const flags = [space.atomic, '--cleanup-on-fail'];
    const upgrade = await heldAt(space, 'post-upgrade', (use) => space.upgrade('web', values, use), {
      flags,
    });
    expect(await space.helm(['uninstall', 'web'], alice)).toMatchObject(refused('ReleaseBusy'));
    expect((await upgrade.finish(false)).stderr).not.toContain('helm-guard');
    await expectDeployed(space, 'first');
    expect(await space.get(added)).toBeUndefined();
  });

  it('another release with the hook name that a running upgrade uses', async () => {
    const space = await newSpace(major);
    for (const release of ['web', 'api']) await ok(space.install(release, common));
    const upgrade = await heldUpgrade(space, 'web', {}, common);
    expect(await space.upgrade('api', common, bob)).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'api'], bob)).toMatchObject(QUIET);
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it("another release with a fenced run's hook name", async () => {
    const space = await afterKilledUpgrade(major, common, common);
    expect(await space.install('api', common, alice)).toMatchObject(QUIET);
    expect(await space.upgrade('api', common, alice)).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'api'], alice)).toMatchObject(QUIET);
  });

  it('a fenced person who deletes the dead hook, or an object that the run would not', async () => {
    const space = await afterKilledUpgrade(major);
    expect(await space.kubectl(['delete', 'job', 'web-pre-upgrade'], alice)).toMatchObject(QUIET);
    expect(await space.kubectl(['delete', 'configmap', 'web-config'], alice)).toMatchObject(QUIET);
  });

  it('a fenced person who repeats a delete that the run could have sent', async () => {
    const space = await afterKilledUpgrade(major, { objects: [configMap('a'), configMap('b')] });
    const remove = () => space.kubectl(['delete', 'configmap', 'a', 'b'], alice);
    expect(await remove()).toMatchObject(REFUSED_ONCE);
    expect(await space.get(configMap('b'))).toBeDefined();
    expect(await remove()).toMatchObject(QUIET);
  });

  it('a controller that repeats its drift correction under a fenced credential', async () => {
    const space = await afterKilledUpgrade(major);
    const patch = [
      'patch',
      'configmap',
      'web-config',
      '--field-manager=helm-controller',
      '-p',
      '{"data":{"a":"b"}}',
    ];
    expect(await space.kubectl([...patch, '--dry-run=server'], alice)).toMatchObject(QUIET);
    expect(await space.kubectl(patch, alice)).toMatchObject(REFUSED_ONCE);
    expect(await space.kubectl(patch, alice)).toMatchObject(QUIET);
  });

  it('a person whose uninstall has just been refused', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    expect(await space.helm(['uninstall', 'web'], bob)).toMatchObject(refused('ReleaseBusy'));
    expect(await space.kubectl(['delete', 'configmap', 'web-config'], bob)).toMatchObject(QUIET);
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });

  it('a person who repeats the delete of a running hook that an uninstall would delete too', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space, 'web', {}, { hooks: ['pre-upgrade,pre-delete'] })).kill();
    const remove = () => space.kubectl(['delete', 'job', 'web-pre-upgrade'], bob);
    expect(await remove()).toMatchObject(REFUSED_ONCE);
    expect(await remove()).toMatchObject(QUIET);
    expect(await space.get(hookJob('web', 'pre-upgrade'))).toBeUndefined();
  });

  it('whoever restores a backup that holds a pending revision', async () => {
    const [source, space] = [await newSpace(major), await newSpace(major)];
    await ok(source.install('web'));
    const release = { ...(await releaseOf(source, 'web', 1)), namespace: space.name };
    const restore = (status: string, version: number) =>
      store(
        space,
        'bob',
        'POST',
        toRecord(revised(release, { status, last_deployed: '2020-01-01T00:00:00Z' }, version)),
      );
    await restore('pending-upgrade', 2);
    await eventually(async () =>
      expect(await space.locks()).toMatchObject([{ holder: { state: 'holding' } }]),
    );
    await restore('deployed', 3);
    const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': space.name };
    const object = configMap(
      'web-config',
      {},
      { annotations, labels: { 'app.kubernetes.io/managed-by': 'Helm' } },
    );
    await eventually(async () => expect(await space.locks()).toEqual([]));
    expect(await store(space, 'bob', 'POST', object)).toEqual([]);
  });

  it("a running upgrade's record, when a rollback prunes history", async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    expect(await space.helm(['rollback', 'web', '1', '--history-max=2'], bob)).toMatchObject(
      refused('ReleaseBusy'),
    );
    expect(await upgrade.finish()).toMatchObject(QUIET);
    await expectDeployed(space, 'held');
  });
});

it.concurrent.each(TAKING_MAJORS)(
  'a person may delete what a killed install was adopting, on Helm %i',
  async (major) => {
    const space = await newSpace(major);
    await space.create(configMap('web-config'));
    const flags = ['--take-ownership', ...(major === 4 ? ['--force-conflicts'] : [])];
    await (
      await heldAt(space, 'post-install', (use) => space.install('web', { hooks: ['post-install'] }, use), {
        flags,
      })
    ).kill();
    await unlock(space, 1);
    expect(await space.kubectl(['delete', 'configmap', 'web-config'], alice)).toMatchObject(QUIET);
  },
);
