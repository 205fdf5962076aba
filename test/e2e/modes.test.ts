import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { guardLog } from '../harness/guard.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, newSpace, QUIET, refused, warned } from './shared.js';

function linesAbout(text: string, namespace: string): string[] {
  return text.split('\n').filter((line) => line.includes(namespace) && line.includes('ReleaseBusy'));
}

/** The control plane audits what carol creates. */
async function rollbackDuringUpgrade(major: 3 | 4, mode: string) {
  const space = await newSpace(major, { mode });
  await ok(space.install('web'));
  const upgrade = await heldUpgrade(space);
  const result = await space.helm(['rollback', 'web', '1'], { user: 'carol' });
  return { space, upgrade, result };
}

describe.concurrent.each(MAJORS)('modes on Helm %i', (major) => {
  it.each([
    ['enforce', refused('ReleaseBusy')],
    ['warn', warned('ReleaseBusy')],
    ['audit', QUIET],
  ])('%s reports to the log, the audit trail and an Event', async (mode, expected) => {
    const { space, upgrade, result } = await rollbackDuringUpgrade(major, mode);
    await upgrade.kill();
    expect(result).toMatchObject(expected);
    await eventually(async () => {
      expect(await space.events('ReleaseBusy')).toEqual([
        expect.stringContaining('[helm-guard:ReleaseBusy]'),
      ]);
      expect(linesAbout(guardLog(client), space.name).map((line) => JSON.parse(line))).toMatchObject([
        { mode, user: 'carol' },
      ]);
      const [entry] = linesAbout(readFileSync(join(client.dir, 'audit.log'), 'utf8'), space.name);
      expect(JSON.parse(entry!).annotations).toMatchObject({
        'records.helm-guard.io/mode': mode,
        'records.helm-guard.io/ReleaseBusy': expect.stringContaining('by alice'),
      });
    });
  });

  it.each(['off', 'warn'])(
    '%s lets the race end in two deployed revisions, as plain Helm does',
    async (mode) => {
      const { space, upgrade } = await rollbackDuringUpgrade(major, mode);
      expect((await upgrade.finish()).code).toBe(0);
      expect(await space.statuses('web')).toEqual(['superseded', 'deployed', 'deployed']);
    },
  );
});

describe.concurrent('policy', () => {
  it.each([
    ['label', 'helm-guard.io/mode=Enforce', 'allowed: enforce, warn, audit, off'],
    ['label', 'helm-guard.io/stale-after=30', 'a duration from 5s'],
    ['label', 'helm-guard.io/adpot=unowned', 'helm-guard.io/adopt'],
    ['annotate', 'helm-guard.io/adopt-rule=[]', 'allowed: helm-guard.io/adopt-rules'],
    ['annotate', 'helm-guard.io/mode=off', 'is a label'],
    ['annotate', 'helm-guard.io/adopt-rules=- release: web', 'rule 1: it needs names or a selector'],
  ])('refuses kubectl %s %s', async (verb, setting, hint) => {
    const space = await newSpace(4);
    const result = await space.kubectl([verb, 'namespace', space.name, setting]);
    expect(result).toMatchObject(refused('InvalidPolicy'));
    expect(result.stderr).toContain(hint);
  });

  it('warns of a kind that is not installed', async () => {
    const { stderr } = await (
      await newSpace(4)
    ).setPolicy('unowned', [{ release: 'a', names: ['b'], kinds: ['cm', 'Secret'] }]);
    expect(stderr.match(/no installed kind is called \w+/g)).toEqual(['no installed kind is called cm']);
  });

  it('accepts policy on a namespace with a generated name', async () => {
    const metadata = { generateName: 'ci-', labels: { 'helm-guard.io/adopt': 'unowned' } };
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata });
    expect(await client.kubectl(['create', '-f', '-'], { input })).toMatchObject(QUIET);
  });

  it('only says what it would adopt in warn mode', async () => {
    const space = await newSpace(4, { mode: 'warn', adopt: 'unowned' });
    const object = configMap('settings', {}, { labels: { 'app.kubernetes.io/instance': 'web' } });
    const { stderr } = await space.kubectl(['create', '-f', '-'], { input: JSON.stringify(object) });
    expect(stderr).toContain('[helm-guard:ObjectAdopted] (warn mode, so nothing was done');
    expect(await space.ownerOf(object)).toBeUndefined();
  });
});
