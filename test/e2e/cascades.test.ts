import { describe, expect, it } from 'vitest';
import { asHook, configMap, INVALID, namespace, widget, widgetDefinition } from '../harness/objects.js';
import { ok, type Command } from '../harness/processes.js';
import { releaseOf } from '../harness/records.js';
import { Space, type Ref } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { heldAt } from '../harness/held.js';
import { client, eventually, newSpace, QUIET, refused, warned } from './shared.js';

const bob = { user: 'bob' };

async function isThere(space: Space, ref: Ref): Promise<boolean> {
  const found = await space.get(ref);
  return found !== undefined && !found.metadata.deletionTimestamp;
}

/** Each gives the object that holds others, and a way to put release `tenant` into it. */
const CONTAINERS: Record<string, (space: Space) => [Ref, () => Promise<unknown>]> = {
  "a Namespace with another release's records": (space) => {
    const inner = new Space(client, space.major, `${space.name}-apps`);
    return [namespace(inner.name), () => ok(inner.install('tenant', {}, bob))];
  },
  "a Namespace with another release's objects": (space) => {
    const objects = [configMap('visitor', {}, { namespace: `${space.name}-apps` })];
    return [namespace(`${space.name}-apps`), () => ok(space.install('tenant', { objects }, bob))];
  },
  "a CRD with another release's instances": (space) => {
    const group = `${space.name}.example.com`;
    const settle = async () => {
      await ok(space.kubectl(['wait', '--for=condition=Established', `crd/widgets.${group}`]));
      await ok(space.install('tenant', { objects: [widget(group, 'gear')] }, bob));
    };
    return [widgetDefinition(group), settle];
  },
};

const REMOVALS: Record<string, (space: Space) => Command> = {
  uninstall: (space) => space.helm(['uninstall', 'web']),
  upgrade: (space) => space.upgrade('web'),
  rollback: (space) => space.helm(['rollback', 'web', '1']),
};

describe.concurrent.each(MAJORS)('cascades on Helm %i', (major) => {
  describe.each(Object.entries(CONTAINERS))('%s', (_, make) => {
    async function owned(): Promise<[Space, Ref, () => Promise<unknown>]> {
      const space = await newSpace(major);
      const [container, settle] = make(space);
      await ok(space.install('web'));
      await ok(space.upgrade('web', { objects: [container] }));
      return [space, container, settle];
    }

    it.each(Object.entries(REMOVALS))('outlives the %s of its owner', async (_name, remove) => {
      const [space, container, settle] = await owned();
      await settle();
      const result = await remove(space);
      expect(result).toMatchObject(warned('ObjectKept'));
      expect(result.stderr).toMatch(/records or objects of release \S+\/tenant/);
      expect(await isThere(space, container)).toBe(true);
      expect(await space.statuses('web')).not.toContain('failed');
    });

    it('outlives the clean-up of an atomic install', async () => {
      const space = await newSpace(major);
      const [container, settle] = make(space);
      const values = { objects: [container], hooks: ['post-install'] };
      const start = () =>
        space.install('web', values, { user: 'alice', flags: [space.atomic, '--timeout=40s'] });
      const install = await heldAt(space, 'post-install', start);
      await settle();
      await install.endHook(false);
      // Helm 4 would wait out its timeout for the kept object.
      await eventually(() => expect(install.command.stderr()).toContain('ObjectKept'));
      await install.kill();
      expect(await isThere(space, container)).toBe(true);
    });

    it('goes when only its own release uses it, or when a person deletes it', async () => {
      const [space, container] = await owned();
      expect(await space.upgrade('web')).toMatchObject(QUIET);
      expect(await isThere(space, container)).toBe(false);

      const [other, used, settle] = await owned();
      await settle();
      expect(await other.kubectl(['delete', used.kind, used.metadata.name, '--wait=false'])).toMatchObject(
        QUIET,
      );
      expect(await isThere(other, used)).toBe(false);
    });
  });

  it('lets a Namespace go whose other release was uninstalled', async () => {
    const space = await newSpace(major);
    const inner = new Space(client, major, `${space.name}-apps`);
    const kept = configMap('kept', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
    await ok(space.install('web', { objects: [namespace(inner.name)] }));
    await ok(inner.install('tenant', { objects: [kept] }, bob));
    await ok(inner.helm(['uninstall', 'tenant', '--keep-history'], bob));
    expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
    expect(await isThere(space, namespace(inner.name))).toBe(false);
  });

  it('keeps a Namespace through the automatic rollback of the upgrade that made it', async () => {
    const space = await newSpace(major);
    const inner = new Space(client, major, `${space.name}-apps`);
    await ok(space.install('web'));
    const values = { marker: 'bad', objects: [namespace(inner.name)], hooks: ['post-upgrade'] };
    const upgrade = await heldAt(space, 'post-upgrade', (use) =>
      space.upgrade('web', values, { ...use, flags: [space.atomic, '--cleanup-on-fail'] }),
    );
    await ok(inner.install('tenant', {}, bob));
    expect(await upgrade.finish(false)).toMatchObject(refused('ObjectKept'));
    expect([await isThere(space, namespace(inner.name)), await space.marker('web')]).toEqual([true, 'first']);
  });

  it.each(['still there', 'deleted since'])(
    'rolls back to a revision with a kept Namespace that is %s',
    async (fate) => {
      const space = await newSpace(major);
      const inner = new Space(client, major, `${space.name}-apps`);
      const objects = [namespace(inner.name), configMap('own', {}, { namespace: inner.name })];
      await ok(space.install('web', { objects }));
      await ok(inner.install('tenant', {}, bob));
      await ok(space.upgrade('web', { marker: 'second' }));
      if (fate === 'deleted since') await ok(space.kubectl(['delete', 'namespace', inner.name]));
      await ok(space.helm(['rollback', 'web', '1']));
      expect([await isThere(inner, configMap('own')), await space.marker('web')]).toEqual([true, 'first']);
    },
  );

  it.each(['before', 'after'])(
    'leaves the deployed record alone when an upgrade fails %s it prunes',
    async (when) => {
      const space = await newSpace(major);
      const inner = new Space(client, major, `${space.name}-apps`);
      await ok(space.install('web', { objects: [namespace(inner.name)] }));
      await ok(inner.install('tenant', {}, bob));
      const { manifest } = await releaseOf(space, 'web', 1);
      const result =
        when === 'before'
          ? await space.upgrade('web', { objects: [INVALID] })
          : await (
              await heldAt(space, 'post-upgrade', (use) =>
                space.upgrade('web', { hooks: ['post-upgrade'] }, use),
              )
            ).finish(false);
      expect([result.code, (await releaseOf(space, 'web', 1)).manifest]).toEqual([1, manifest]);
      if (when === 'after') await ok(space.helm(['rollback', 'web', '1']));
    },
  );

  it('never waits for a Namespace hook that has to stay', async () => {
    const space = await newSpace(major);
    const inner = new Space(client, major, `${space.name}-apps`);
    const objects = [asHook(namespace(inner.name), 'pre-install,pre-upgrade')];
    await ok(space.install('web', { objects }));
    await ok(inner.install('tenant', {}, bob));
    const result = await space.upgrade('web', { objects });
    expect(result).toMatchObject(major === 3 ? refused('ObjectKept') : warned('ObjectKept'));
    expect(await inner.statuses('tenant')).toEqual(['deployed']);
  });
});
