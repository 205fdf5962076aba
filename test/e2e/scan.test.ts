import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace } from './shared.js';

describe.concurrent.each(MAJORS)('scan on Helm %i', (major) => {
  it('finds nothing in a healthy namespace', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    expect(await space.cli(['scan'])).toMatchObject({ code: 0, stdout: 'Nothing found in 1 release(s).\n' });
  });

  it('finds each kind of trouble where nothing guards', async () => {
    const space = await newSpace(major, { mode: 'off', 'stale-after': '5s' });
    const shared = configMap('shared');
    for (const name of ['stuck', 'twice', 'looping']) await ok(space.install(name));
    await (await heldUpgrade(space, 'stuck')).abandon();
    const raced = await heldUpgrade(space, 'twice');
    await ok(space.helm(['rollback', 'twice', '1']));
    await raced.finish();
    await space.create(toRecord(revised(await releaseOf(space, 'looping', 1), { status: 'failed' }, 23_523)));
    await ok(space.install('old', { objects: [shared] }));
    await space.patch(shared, { metadata: { annotations: { 'meta.helm.sh/release-name': 'new' } } });
    await ok(space.install('new', { objects: [shared] }));
    await ok(space.install('gone'));
    await space.remove(space.record('gone', 1));
    await ok(
      space.install('large', { objects: [], padding: randomBytes(650_000).toString('base64') } as object),
    );

    await eventually(async () => {
      const { code, stdout } = await space.cli(['scan', '-o', 'json']);
      const { findings } = JSON.parse(stdout);
      expect(code).toBe(1);
      expect(
        findings.map((f: { release: { name: string }; problem: string }) => `${f.release.name} ${f.problem}`),
      ).toEqual([
        'gone orphan',
        'large near-size-limit',
        'looping storm',
        'old contested',
        'stuck stuck',
        'twice several-deployed',
      ]);
      expect(findings[3].detail).toContain('enforce would refuse');
      expect(findings[4].verdict).toMatchObject({ dead: true, cause: 'ready' });
    });
    expect((await space.cli(['scan', '-A'])).stdout).toMatch(
      new RegExp(`${space.name}/twice +several-deployed`),
    );
  });

  it('is not alone in seeing a storm: the webhook warns as it happens', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const release = await releaseOf(space, 'web', 1);
    await store(space, 'admin', 'POST', toRecord(revised(release, { status: 'failed' }, 1500)));
    await eventually(async () =>
      expect((await space.upgrade('web')).stderr).toContain('[helm-guard:RevisionStorm]'),
    );
  });
});
