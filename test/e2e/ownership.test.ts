import { describe, expect, it } from 'vitest';
import { Held, heldUpgrade } from '../harness/held.js';
import { clusterRole, configMap, INVALID, widget, widgetDefinition } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Ref, Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace, QUIET, refused, TAKING_MAJORS, warned } from './shared.js';

const take = { flags: ['--take-ownership'] };
const shared = configMap('shared');

function reassign(space: Space, ref: Ref, release: string) {
  const args = [
    'annotate',
    ref.kind,
    ref.metadata.name,
    `meta.helm.sh/release-name=${release}`,
    '--overwrite',
  ];
  return space.kubectl(args);
}

/** Two releases list one object, which changed hands while nothing guarded the namespace. */
async function movedEarlier(major: 3 | 4): Promise<Space> {
  const space = await newSpace(major, { mode: 'off' });
  await ok(space.install('old'));
  await ok(space.upgrade('old', { objects: [shared] }));
  await ok(reassign(space, shared, 'new'));
  await ok(space.install('new', { objects: [shared] }));
  await space.startGuarding();
  await eventually(() => ok(space.cli(['doctor'])));
  return space;
}

describe.concurrent.each(TAKING_MAJORS)('--take-ownership on Helm %i', (major) => {
  it('is refused with every conflict, before any object is touched', async () => {
    const space = await newSpace(major);
    const group = `${space.name}.example.com`;
    await space.apply([widgetDefinition(group)]);
    await ok(space.kubectl(['wait', '--for=condition=Established', `crd/widgets.${group}`]));
    await ok(space.install('one', { objects: [shared, clusterRole(space.name)] }));
    await ok(space.install('two', { objects: [widget(group, 'gear')] }));

    const objects = [shared, clusterRole(space.name), widget(group, 'gear')];
    const result = await space.install('thief', { objects }, take);
    expect(result).toMatchObject(refused('OwnershipConflict'));
    expect(result.stderr).toContain(`ConfigMap ${space.name}/shared belongs to ${space.name}/one`);
    expect(result.stderr).toContain(`ClusterRole ${space.name} belongs to ${space.name}/one`);
    expect(result.stderr).toContain(`Widget ${space.name}/gear belongs to ${space.name}/two`);
    expect([await space.marker('thief'), await space.statuses('thief')]).toEqual([undefined, []]);
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it('takes unowned and orphaned objects, which survive a failed first install', async () => {
    const space = await newSpace(major);
    const orphan = configMap('orphan', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
    await ok(space.install('gone', { objects: [orphan] }));
    await ok(space.helm(['uninstall', 'gone']));
    const { uid } = (await space.create(shared)).metadata;

    const objects = [shared, configMap('orphan', {})];
    // Helm 4's clean-up waits out its timeout for a kept object to vanish.
    const flags = [...take.flags, space.atomic, '--timeout=2s'];
    expect(await space.install('web', { objects: [...objects, INVALID] }, { flags })).toMatchObject(
      refused('ObjectKept'),
    );
    expect((await space.get(shared))?.metadata.uid).toBe(uid);
    expect(await space.get(orphan)).toBeDefined();
    expect([await space.marker('web'), await space.statuses('web')]).toEqual([undefined, []]);

    await ok(space.install('web', { objects }, take));
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await space.get(shared)).toBeUndefined();
  });

  it('does not mistake a release for gone whose record is in another namespace', async () => {
    const [space, storage] = [await newSpace(major), await newSpace(major)];
    await ok(space.install('flux', { objects: [shared] }));
    const { metadata, ...record } = (await space.get(space.record('flux', 1)))!;
    await storage.apply(
      [{ ...record, metadata: { name: metadata.name, labels: metadata.labels } }],
      '--server-side',
    );
    await space.remove(space.record('flux', 1));

    const preview = await space.setPolicy('orphaned', [{ release: 'web', names: ['shared'] }]);
    expect(preview).toMatchObject(QUIET);
    expect(await space.install('web', { objects: [shared] }, take)).toMatchObject(
      refused('OwnershipConflict'),
    );
    expect(await space.ownerOf(shared)).toBe('flux');
  });
});

describe.concurrent.each(MAJORS)('a former owner on Helm %i', (major) => {
  it.each([
    ['uninstall', (space: Space) => space.helm(['uninstall', 'old'])],
    ['pruning', (space: Space) => space.upgrade('old')],
    ['rollback', (space: Space) => space.helm(['rollback', 'old', '1'])],
  ])('finishes its %s and leaves the object', async (_, act) => {
    const space = await movedEarlier(major);
    expect(await act(space)).toMatchObject(warned('ObjectKept'));
    expect(await space.ownerOf(shared)).toBe('new');
    expect(await space.statuses('old')).not.toContain('failed');
    expect(await space.helm(['uninstall', 'new'])).toMatchObject(QUIET);
    expect(await space.get(shared)).toBeUndefined();
  });

  it('keeps the object through uninstall --wait, which times out with the release gone', async () => {
    const space = await movedEarlier(major);
    expect(await space.helm(['uninstall', 'old', '--wait', '--timeout=2s'])).toMatchObject(
      refused('ObjectKept'),
    );
    expect([await space.ownerOf(shared), await space.statuses('old')]).toEqual(['new', []]);
  });

  it('cannot take the object back, while a person can still delete it', async () => {
    const space = await movedEarlier(major);
    expect(await space.upgrade('old', { marker: 'back', objects: [shared] })).toMatchObject(
      refused('OwnershipConflict'),
    );
    expect([await space.ownerOf(shared), await space.marker('old')]).toEqual(['new', 'first']);
    expect(await space.kubectl(['delete', 'configmap', 'shared'])).toMatchObject(QUIET);
  });

  it('is refused at the object if that moved after its revision began', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [shared] }));
    const upgrade = await heldUpgrade(
      space,
      'web',
      { flags: major === 4 ? ['--force-conflicts'] : [] },
      { objects: [shared] },
    );
    expect(await reassign(space, shared, 'new')).toMatchObject(QUIET);
    await ok(space.install('new', { objects: [shared] }, { user: 'bob' }));
    expect(await upgrade.finish()).toMatchObject(refused('OwnershipConflict'));
    expect(await space.ownerOf(shared)).toBe('new');
  });

  it('whose records were deleted loses nothing to a failed reinstall', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [shared] }));
    await space.remove(space.record('web', 1));
    const flags = [space.atomic, '--timeout=2s'];
    expect(await space.install('web', { objects: [shared, INVALID] }, { flags })).toMatchObject(
      refused('ObjectKept'),
    );
    expect(await space.get(shared)).toBeDefined();
    expect(await space.install('web', { objects: [shared] })).toMatchObject(QUIET);
  });

  it('deletes an object whose named owner was never installed', async () => {
    const space = await newSpace(major);
    await ok(space.install('web', { objects: [shared] }));
    await ok(reassign(space, shared, 'nobody'));
    expect(await space.helm(['uninstall', 'web', '--wait'])).toMatchObject(QUIET);
    expect(await space.get(shared)).toBeUndefined();
  });

  it.each(['atomic', 'uninstall'])(
    'owns what its cancelled install made, and removes that by %s, but not what that install found',
    async (cleanup) => {
      const space = await newSpace(major);
      const found = configMap('found');
      await space.create(found);
      await ok(space.cli(['adopt', 'web', '-f', '-'], { input: JSON.stringify(found) }));
      const values = { objects: [shared, found], hooks: ['post-install'] };
      await (await Held.at(space, 'web', 'post-install', space.install('web', values))).abandon();
      await space.remove(space.record('web', 1));

      const flags = cleanup === 'atomic' ? [space.atomic, '--timeout=2s'] : [];
      expect((await space.install('web', { objects: [shared, found, INVALID] }, { flags })).code).toBe(1);
      if (cleanup === 'uninstall') await ok(space.helm(['uninstall', 'web']));
      expect([await space.get(shared), await space.ownerOf(found)]).toEqual([undefined, 'web']);
    },
  );

  it('owns what its failed install made, after that record is deleted by hand', async () => {
    const space = await newSpace(major);
    const failing = { objects: [shared, INVALID] };
    expect((await space.install('web', failing)).code).toBe(1);
    await ok(space.kubectl(['delete', 'secret', space.record('web', 1).metadata.name]));
    expect((await space.install('web', failing)).code).toBe(1);
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await space.get(shared)).toBeUndefined();
  });

  it('does not hold up the garbage collector', async () => {
    const space = await movedEarlier(major);
    const parent = configMap('parent');
    const { uid } = (await space.create(parent)).metadata;
    await space.patch(shared, {
      metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid }] },
    });
    await space.remove(parent);
    await eventually(async () => expect(await space.get(shared)).toBeUndefined());
  });

  it.each(['alice', 'bob'])(
    'loses a race to create an object to %s, and cleans up without it',
    async (winner) => {
      const space = await newSpace(major);
      const values = { objects: [configMap('shared', { from: 'slow' })], hooks: ['pre-install'] };
      const slow = await Held.at(
        space,
        'slow',
        'pre-install',
        space.install('slow', values, { user: 'alice' }),
      );
      await ok(space.install('fast', { objects: [configMap('shared', { from: 'fast' })] }, { user: winner }));
      expect((await slow.finish()).code).toBe(1);
      expect(await space.helm(['uninstall', 'slow'], { user: 'alice' })).toMatchObject(warned('ObjectKept'));
      expect([await space.ownerOf(shared), (await space.get(shared))?.data]).toEqual([
        'fast',
        { from: 'fast' },
      ]);
      expect(await space.statuses('slow')).toEqual([]);
    },
  );
});
