import { describe, expect, it } from 'vitest';
import { configMap, INVALID } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { payloadOf, releaseOf } from '../harness/records.js';
import type { Space } from '../harness/space.js';
import { MAJORS, type Major } from '../harness/tools.js';
import { eventually, newSpace, QUIET, warned } from './shared.js';

const moved = (value: string) => configMap('moved', { value });

function adopt(space: Space, ...flags: string[]) {
  return space.cli(['adopt', 'new', '--from', 'web', '-f', '-', ...flags], {
    input: JSON.stringify(moved('new')),
  });
}

const WAYS: Record<string, (space: Space) => Promise<unknown>> = {
  hand: (space) =>
    ok(space.kubectl(['annotate', '--overwrite', 'cm/moved', 'meta.helm.sh/release-name=new'])),
  rule: async (space) => {
    await ok(space.setPolicy('unowned', [{ release: 'new', from: 'web', names: ['moved'] }]));
    await eventually(async () => expect(await space.ownerOf(moved(''))).toBe('new'));
  },
  command: (space) => ok(adopt(space)),
};

/** Both revisions of `web` list the object. */
async function beforeMove(major: Major): Promise<Space> {
  const space = await newSpace(major);
  await ok(space.install('web', { objects: [moved('one')] }));
  await ok(space.upgrade('web', { marker: 'second', objects: [moved('two')] }));
  return space;
}

describe.concurrent.each(MAJORS)('after a handover on Helm %i', (major) => {
  describe.each(Object.entries(WAYS))('by %s', (way, move) => {
    async function afterMove(): Promise<[Space, unknown]> {
      const space = await beforeMove(major);
      await move(space);
      await ok(space.install('new', { objects: [moved('new')] }, { user: 'bob' }));
      await eventually(async () =>
        expect((await space.get(moved('')))!.metadata.annotations).not.toHaveProperty([
          'helm-guard.io/adopted-by',
        ]),
      );
      return [
        space,
        { metadata: { uid: (await space.get(moved('')))!.metadata.uid }, data: { value: 'new' } },
      ];
    }

    async function expectRolledBack(space: Space, marker: string, untouched: unknown): Promise<void> {
      expect([await space.marker('web'), (await space.statuses('web')).at(-1)]).toEqual([marker, 'deployed']);
      expect(await space.get(moved(''))).toMatchObject(untouched as object);
      expect(await space.ownerOf(moved(''))).toBe('new');
      expect(await space.upgrade('new', { objects: [moved('newer')] }, { user: 'bob' })).toMatchObject(QUIET);
    }

    it('a rollback restores the own objects and leaves the moved one', async () => {
      const [space, untouched] = await afterMove();
      const result = await space.helm(['rollback', 'web', '1']);
      expect(result).toMatchObject(way === 'command' ? QUIET : warned('ObjectSkipped'));
      await expectRolledBack(space, 'first', untouched);
    });

    it('so does a rollback after the chart has dropped the object', async () => {
      const [space, untouched] = await afterMove();
      expect(await space.upgrade('web', { marker: 'third' })).toMatchObject(
        way === 'command' ? QUIET : warned('ObjectsCommentedOut'),
      );
      await ok(space.helm(['rollback', 'web', '1']));
      await expectRolledBack(space, 'first', untouched);
    });

    it('so does the automatic rollback of a failed upgrade', async () => {
      const [space, untouched] = await afterMove();
      const failing = await space.upgrade(
        'web',
        { marker: 'bad', objects: [INVALID] },
        { flags: [space.atomic] },
      );
      expect(failing.stderr).toContain('has been rolled back');
      await expectRolledBack(space, 'second', untouched);
    });
  });

  it("no record of Flux's is changed, since it would not roll back to that", async () => {
    const space = await newSpace(major);
    const ofFlux = configMap('own', {}, { labels: { 'helm.toolkit.fluxcd.io/name': 'web' } });
    await ok(space.install('web', { objects: [ofFlux, moved('first')] }));
    const { manifest } = await releaseOf(space, 'web', 1);
    expect(await ok(adopt(space))).toContain('Flux does not roll back to a changed revision');
    expect(await space.upgrade('web', { objects: [ofFlux, INVALID] })).toMatchObject({ code: 1 });
    expect((await releaseOf(space, 'web', 1)).manifest).toBe(manifest);
  });

  it('adopt --from changes nothing but the manifest, and uninstall --wait then exits 0', async () => {
    const space = await beforeMove(major);
    const payloads = () => Promise.all([1, 2].map((revision) => payloadOf(space, 'web', revision)));
    const before = await payloads();
    expect(await ok(adopt(space, '--dry-run'))).toMatch(
      /revision\(s\) 1, 2.* would be commented out: ConfigMap \S+moved/,
    );
    expect(await payloads()).toEqual(before);

    await ok(adopt(space));
    const withoutManifest = (json: string) => json.replace(/"manifest":"(\\.|[^"\\])*"/, '');
    expect((await payloads()).map(withoutManifest)).toEqual(before.map(withoutManifest));
    const { manifest } = await releaseOf(space, 'web', 2);
    const uncommented = (text: string) =>
      text.replace(/# helm-guard commented.*\n/, '').replaceAll(/^(# )+/gm, '');
    expect(uncommented(manifest)).toBe(uncommented(JSON.parse(before[1]!).manifest));
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed']);

    await ok(space.install('new', { objects: [moved('new')] }));
    expect(await space.helm(['uninstall', 'web', '--wait'])).toMatchObject(QUIET);
    expect([await space.ownerOf(moved('')), await space.marker('web')]).toEqual(['new', undefined]);
  });
});
