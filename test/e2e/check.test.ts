import { describe, expect, it } from 'vitest';
import { heldUpgrade } from '../harness/held.js';
import { clusterRole, configMap, INVALID, secret, widget, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';
import { tenantOf } from '../harness/tenant.js';
import { MAJORS } from '../harness/tools.js';
import { client, newSpace, QUIET } from './shared.js';

async function check(space: Space, objects: object[], user?: string) {
  const { code, stdout } = await space.cli(['check', 'web', '-f', '-', '-o', 'json'], {
    input: JSON.stringify(objects),
    user,
  });
  return { code, ...JSON.parse(stdout) };
}

function adopt(space: Space, objects: object[], ...flags: string[]) {
  return space.cli(['adopt', 'web', '-f', '-', ...flags], { input: JSON.stringify(objects) });
}

describe.concurrent.each(MAJORS)('check and adopt on Helm %i', (major) => {
  it('gives every object of a chart its standing, and a command that mends it', async () => {
    const space = await newSpace(major);
    const keep = { annotations: { 'helm.sh/resource-policy': 'keep' } };
    await ok(space.install('web'));
    await ok(space.install('gone', { objects: [configMap('orphan', {}, keep)] }));
    await ok(space.helm(['uninstall', 'gone']));
    await ok(space.install('other', { objects: [clusterRole(space.name)] }));
    await space.apply([secret('plain', { kept: 'a', extra: 'hunter2' })]);
    const objects = [
      configMap('new'),
      configMap('orphan', {}),
      clusterRole(space.name),
      secret('plain', { kept: 'b' }),
    ];
    const input = JSON.stringify({ objects, hooks: ['pre-install'] });

    const { code, stdout } = await space.cli(['check', 'web', CHART, '--', '-f', '-'], { input });
    expect(code).toBe(1);
    for (const row of [
      /web-config +own/,
      /new +absent/,
      /orphan +orphaned +\S+gone/,
      /ClusterRole \S+ +owned +\S+other/,
      /plain +unowned .*key extra/,
    ])
      expect(stdout).toMatch(row);
    expect(stdout).not.toMatch(/hunter2|pre-install|\p{Cc}\[/u);

    const mend = /helm-guard (adopt .*)/.exec(stdout)![1]!.split(' ');
    await ok(client.cli(major, mend, { input }));
    await ok(space.upgrade('web', { objects }));
    expect((await space.cli(['check', 'web', CHART])).code).toBe(0);
  });

  it('shows what would stop Helm even after adoption', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await ok(space.kubectl(['patch', 'configmap', 'web-config', '-p', '{"data":{"marker":"edited"}}']));
    await space.apply([workload('Deployment', 'app', { hostname: 'old' })]);
    await (await heldUpgrade(space)).kill();
    const renamed = { ...workload('Deployment', 'renamed'), metadata: { name: 'app' } };

    expect(await check(space, [configMap('web-config', { marker: 'next' }), renamed])).toMatchObject({
      code: 1,
      operation: { state: 'busy', detail: expect.stringContaining('alice') },
      objects: [
        {
          status: 'own',
          conflicts: major === 4 ? [{ field: '.data.marker', manager: 'kubectl-patch' }] : [],
        },
        { status: 'unowned', immutable: ['spec.selector'], leftovers: ['.spec.template.spec.hostname'] },
      ],
    });
  });

  it('adopts all or nothing, can be repeated, and survives a failed first install', async () => {
    const space = await newSpace(major);
    const [plain, theirs] = [configMap('plain'), configMap('theirs')];
    await space.apply([plain], '--server-side');
    await ok(space.install('other', { objects: [theirs] }));

    expect(await adopt(space, [plain, theirs])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('--from other'),
    });
    expect(await ok(adopt(space, [plain], '--dry-run'))).toContain('would adopt');
    expect([await space.ownerOf(plain), await space.ownerOf(theirs)]).toEqual([undefined, 'other']);

    expect(await ok(adopt(space, [plain]))).toContain('1 object(s) were given');
    const once = await space.get(plain);
    expect(await ok(adopt(space, [plain]))).toContain('0 object(s) were given');
    expect(await space.get(plain)).toEqual(once);

    const objects = [configMap('plain', { key: 'changed' })];
    await space.install('web', { objects: [...objects, INVALID] }, { flags: [space.atomic, '--timeout=2s'] });
    expect((await space.get(plain))?.metadata.uid).toBe(once!.metadata.uid);
    expect(await space.install('web', { objects })).toMatchObject(QUIET);
  });
});

describe.concurrent('adopt', () => {
  it.each([
    ['enforce', /^$/],
    ['warn', /not found enforcing.*can DELETE/],
  ])('says whether a move is safe in %s mode', async (mode, said) => {
    const space = await newSpace(4, { mode });
    await ok(space.install('other', { objects: [configMap('theirs')] }));
    expect((await adopt(space, [configMap('theirs')], '--from', 'other')).stderr).toMatch(said);
  });

  it("honours --dry-run among Helm's flags", async () => {
    const space = await newSpace(4);
    await space.create(configMap('web-config'));
    expect(await ok(space.cli(['adopt', 'web', CHART, '--', '--dry-run']))).toContain('would adopt');
    expect(await space.ownerOf(configMap('web-config'))).toBeUndefined();
  });
});

describe.concurrent("check's input", () => {
  it.each([
    ['policy/v1beta1', 'PodDisruptionBudget'],
    ['v1', 'Configmap'],
  ])('is stopped by %s %s', async (apiVersion, kind) => {
    const found = await check(await newSpace(4), [{ apiVersion, kind, metadata: { name: 'a' } }]);
    expect(found).toMatchObject({ code: 1, objects: [{ unserved: true }] });
  });

  const clean = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: plain\n';

  it('reads a manifest as people have it', async () => {
    const space = await newSpace(4);
    await space.create(configMap('plain'));
    const read = (input: string) => space.cli(['check', 'web', '-f', '-'], { input });
    const expected = await read(clean);
    expect(expected).toMatchObject({ code: 1, stdout: expect.stringContaining('unowned') });
    for (const input of [
      `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
      `---\n# nothing\n---\n${clean}  name: plain\n---\n`,
      `Pulled: example.com/app:1\nDigest: sha256:00\n---\n${clean}`,
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('plain', {})] }),
      `${clean}---\n${JSON.stringify(configMap('hook', {}, { annotations: { 'helm.sh/hook': 'test' } }))}`,
    ])
      expect(await read(input)).toEqual(expected);
    expect(await check(space, [widget('nowhere.example.com', 'gear')])).toMatchObject({
      code: 0,
      objects: [{ status: 'absent' }],
    });
  });

  it.each([
    ['', 'holds no objects'],
    [`${clean}---\nkind: [\n`, 'document 2, line 7'],
    ['Error: chart not found\n', 'document 1, line 1: apiVersion is missing'],
  ])('refuses %j', async (input, cause) => {
    const result = await client.cli(4, ['check', 'web', '-f', '-'], { input });
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });

  it('gives no all-clear without a cluster or without permission', async () => {
    const user = client.addUser('lost', 'token', 'https://127.0.0.1:1');
    const lost = await client.cli(4, ['check', 'web', '-f', '-'], { input: clean, user });
    expect(lost).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot reach the API server') });
    const space = await newSpace(4);
    expect(
      await check(space, [configMap('new'), workload('Deployment', 'app')], await tenantOf(space)),
    ).toMatchObject({
      code: 2,
      objects: [{ status: 'absent' }, { status: 'unknown', unchecked: 'you may not read it' }],
    });
  });
});
