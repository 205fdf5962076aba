import { describe, expect, it } from 'vitest';
import { heldAt } from '../harness/held.js';
import { configMap, INVALID, widget, widgetDefinition } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Major } from '../harness/tools.js';
import { chartOf, eventually, newSpace, TAKING_MAJORS } from './shared.js';

/** A namespace with an object of a kind that the server may not patch. */
async function withWidget(major: Major) {
  const space = await newSpace(major);
  const group = `${space.name}.example.com`;
  const object = widget(group, 'data');
  await space.apply([widgetDefinition(group)]);
  await eventually(() => space.apply([object]));
  const { uid } = (await space.get(object))!.metadata;
  return { space, object, resource: `widgets.${group}`, survives: { metadata: { uid } } };
}

describe.concurrent.each(TAKING_MAJORS)('a kind that the server may not patch, on Helm %i', (major) => {
  const take = ['--take-ownership', ...(major === 4 ? ['--force-conflicts'] : [])];

  it.each([
    ['before Helm has labelled it', { objects: [INVALID] }],
    ['after Helm has labelled it', { objects: [], hooks: ['post-install'] }],
  ])('survives the uninstall of an install that failed %s', async (_, values) => {
    const { space, object, survives } = await withWidget(major);
    const install = () =>
      space.install('web', { ...values, objects: [...values.objects, object] }, { flags: take });
    const ended =
      'hooks' in values ? (await heldAt(space, 'post-install', install)).finish(false) : install();
    expect((await ended).code).toBe(1);
    await ok(space.helm(['uninstall', 'web'], { user: 'bob' }));
    expect(await space.get(object)).toMatchObject(survives);
    expect(await space.get(configMap('web-config'))).toBeUndefined();
  });

  it('survives two atomic upgrades that fail, and goes with the release once that has deployed it', async () => {
    const { space, object, survives } = await withWidget(major);
    await ok(space.install('web'));
    for (const attempt of [1, 2]) {
      const values = { marker: `try-${attempt}`, objects: [object], hooks: ['post-upgrade'] };
      const upgrade = await heldAt(space, 'post-upgrade', (use) =>
        space.upgrade('web', values, { ...use, flags: [...take, space.atomic] }),
      );
      expect((await upgrade.finish(false)).code).toBe(1);
      expect(await space.get(object)).toMatchObject(survives);
    }
    await ok(space.upgrade('web', { objects: [object] }, { flags: take }));
    await eventually(async () => expect(await space.locks()).toEqual([]));
    await ok(space.helm(['uninstall', 'web']));
    expect(await space.get(object)).toBeUndefined();
  });

  it('survives a failed upgrade of a later installation too', async () => {
    const { space, object, survives } = await withWidget(major);
    const fail = async (event: string, verb: 'install' | 'upgrade', flags: string[]) => {
      const values = { objects: [object], hooks: [event] };
      await (
        await heldAt(space, event, (use) => space[verb]('web', values, { ...use, flags }))
      ).finish(false);
    };
    await fail('post-install', 'install', take);
    await ok(space.helm(['uninstall', 'web']));
    await eventually(async () => expect(await space.locks()).toEqual([]));
    // Timestamps have whole seconds, so the object must be a second older than the new installation.
    const created = Date.parse((await space.get(object))!.metadata.creationTimestamp!);
    await eventually(() => expect(Date.now()).toBeGreaterThan(created + 1000));
    await ok(space.install('web'));
    await fail('post-upgrade', 'upgrade', [space.atomic]);
    expect(await space.get(object)).toMatchObject(survives);
  });

  it('is left by policy, which says what to add, as check does', async () => {
    const { space, object, resource } = await withWidget(major);
    const advice = `add ${resource} to the chart value adopt.resources`;
    expect((await space.setPolicy('unowned', [{ release: 'web', names: ['data'] }])).stderr).toContain(
      advice,
    );
    expect((await space.cli(['check', 'web', chartOf([object])])).stdout).toContain(advice);
    expect(await space.ownerOf(object)).toBeUndefined();
  });

  it('is adopted by the command, and loses its mark at the upgrade after its first', async () => {
    const { space, object } = await withWidget(major);
    await ok(space.cli(['adopt', 'web', chartOf([object])]));
    await ok(space.install('web', { objects: [object] }));
    await ok(space.upgrade('web', { objects: [{ ...object, spec: { size: 2 } }] }));
    expect((await space.get(object))?.metadata.annotations).not.toHaveProperty(['helm-guard.io/adopted-by']);
  });
});
