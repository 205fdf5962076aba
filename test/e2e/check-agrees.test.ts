import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  asHook,
  claim,
  configMap,
  INVALID,
  widget,
  widgetDefinition,
  workload,
  namespace,
} from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import type { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { chartOf, client, eventually, newSpace, refused, TAKING_MAJORS } from './shared.js';

const ALL_CLEAR = 'Nothing stands in the way';

async function check(space: Space, chart: string, ...flags: string[]) {
  const { code, stdout, stderr } = await space.cli(['check', 'web', chart, '-o', 'json', '--', ...flags]);
  return { code, stderr, ...JSON.parse(stdout || '{}') };
}

function deploy(space: Space, chart: string, ...flags: string[]) {
  return space.helm(['upgrade', '--install', 'web', chart, ...flags]);
}

/** Expects this exit code from `check`, and then from Helm. Gives what `check` said. */
async function agreeOn(code: number, space: Space, chart: string, ...flags: string[]) {
  const found = await check(space, chart, ...flags);
  expect(found).toMatchObject({ code });
  expect(await deploy(space, chart, ...flags)).toMatchObject({ code });
  return found;
}

describe.concurrent.each(MAJORS)('check agrees with Helm %i', { timeout: 180_000 }, (major) => {
  it('on what an upgrade deletes', async () => {
    const space = await newSpace(major);
    const [first, spared, moved] = [configMap('first'), configMap('spared'), configMap('moved')];
    await ok(deploy(space, chartOf([first, claim('precious'), spared, moved, configMap('gone')])));
    await space.patch(spared, { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } });
    await space.remove(configMap('gone'));
    await ok(space.kubectl(['annotate', '--overwrite', 'cm/moved', 'meta.helm.sh/release-name=other']));
    await ok(space.helm(['install', 'other', chartOf([moved])]));

    const { stdout } = await space.cli(['check', 'web', chartOf([first])]);
    expect(stdout).toMatch(/PersistentVolumeClaim \S+precious +deleted/);
    expect(stdout).not.toContain(ALL_CLEAR);
    const { dropped } = await agreeOn(0, space, chartOf([first]));
    const fates = dropped.map(({ name, status }: Record<string, string>) => `${name} ${status}`);
    expect(fates.toSorted()).toEqual(['moved kept', 'precious deleted', 'spared kept']);
    await eventually(async () => expect(await space.get(claim('precious'))).toBeUndefined());
    expect([await space.ownerOf(spared), await space.ownerOf(moved)]).toEqual(['web', 'other']);
  });

  it('on a dropped Namespace that another release lives in', async () => {
    const space = await newSpace(major);
    const [used, empty] = [namespace(`${space.name}-used`), namespace(`${space.name}-empty`)];
    await ok(deploy(space, chartOf([configMap('first'), used, empty])));
    await ok(client.helm(major, ['install', 'tenant', chartOf([configMap('a')]), '-n', used.metadata.name]));
    const { dropped } = await agreeOn(0, space, chartOf([configMap('first')]));
    const fates = dropped.map(({ name, status }: Record<string, string>) => `${name} ${status}`);
    expect(fates.toSorted()).toEqual([`${space.name}-empty deleted`, `${space.name}-used kept`]);
    expect((await space.get(used))!.metadata.deletionTimestamp).toBeUndefined();
  });

  it('on another chart, and on both ways to confirm it', async () => {
    const space = await newSpace(major);
    const [wiki, blog] = [chartOf([configMap('wiki')], 'wiki'), chartOf([configMap('blog')], 'blog')];
    await ok(deploy(space, chartOf([configMap('first')])));

    const { code, remarks } = await check(space, wiki);
    expect(code).toBe(1);
    const input = await ok(space.helm(['template', 'web', wiki]));
    expect(await space.cli(['check', 'web', '-f', '-'], { input })).toMatchObject({ code: 1 });
    expect(await deploy(space, wiki)).toMatchObject(refused('ChartReplaced'));
    await ok(client.kubectl(remarks[0].fix[0].split(' ').slice(1)));
    await agreeOn(0, space, wiki);
    await agreeOn(0, space, blog, '--labels=a=b,helm-guard.io/replace-with=blog');
  });

  it('on another chart where nothing is enforced', async () => {
    const space = await newSpace(major, { mode: 'warn' });
    await ok(deploy(space, chartOf([configMap('first')])));
    const { remarks } = await agreeOn(0, space, chartOf([configMap('wiki')], 'wiki'));
    expect(remarks).toMatchObject([{ code: 'ChartReplaced', stopsHelm: false }, { code: 'Deletions' }]);
  });

  it("on the record's size", async () => {
    const space = await newSpace(major);
    const filled = (bytes: number) => chartOf([configMap('first')], 'shop', { blob: randomBytes(bytes) });
    const { remarks } = await agreeOn(1, space, filled(800_000));
    expect(remarks).toMatchObject([{ code: 'RecordTooLarge' }]);
    const { record } = await agreeOn(0, space, filled(750_000));
    const stored = atob((await space.get(space.record('web', 1)))!.data!.release!).length;
    expect(Math.abs(record.bytes / stored - 1)).toBeLessThan(0.01);
  });

  it('on the size of a chart whose CRD is not installed yet', async () => {
    const space = await newSpace(major);
    const group = `${space.name}.example.com`;
    const files = { blob: randomBytes(800_000), 'crds/a.yaml': JSON.stringify(widgetDefinition(group)) };
    const { record } = await agreeOn(1, space, chartOf([widget(group, 'gear')], 'shop', files));
    expect(record).toMatchObject({ complete: true, overflows: true });
  });

  it.each(['failed', 'uninstalled'])('on the commands that get past a %s first revision', async (status) => {
    const good = chartOf([configMap('first')]);
    const verbs = ['install', 'install --replace', 'upgrade', 'upgrade --install'];
    for (const verb of verbs) {
      const space = await newSpace(major);
      await deploy(space, status === 'failed' ? chartOf([asHook(INVALID, 'pre-install')]) : good);
      if (status === 'uninstalled') await ok(space.helm(['uninstall', 'web', '--keep-history']));
      expect(await space.statuses('web')).toEqual([status]);
      const found = await check(space, good);
      expect(found).toMatchObject({ code: 0, remarks: [{ code: 'NameHeld' }] });
      const { code } = await space.helm([...verb.split(' '), 'web', good]);
      expect([verb, found.commands[verb]]).toEqual([verb, code === 0]);
    }
  });

  it('on an uninstalled revision 10, which upgrade --install overlooks', async () => {
    const space = await newSpace(major, { mode: 'off' });
    const chart = chartOf([configMap('first')]);
    await ok(deploy(space, chart));
    expect(await check(space, chart, '--replace')).toMatchObject({ code: 1 });
    await ok(space.helm(['uninstall', 'web', '--keep-history']));
    const first = await releaseOf(space, 'web', 1);
    await store(space, 'admin', 'POST', toRecord(revised(first, { status: 'superseded' }, 9)));
    await store(space, 'admin', 'POST', toRecord(revised(first, {}, 10)));
    const { commands } = await agreeOn(1, space, chart);
    expect(commands['install --replace']).toBe(true);
    await ok(space.helm(['install', '--replace', 'web', chart]));
  });

  it('on an object that the API server rejects', async () => {
    const space = await newSpace(major);
    const valid = { ...INVALID, spec: { ports: [{ port: 80 }] } };
    const rejected = [{ invalid: expect.arrayContaining([expect.stringMatching(/^spec\.ports/)]) }];
    const found = await agreeOn(1, space, chartOf([INVALID]));
    expect(found.objects).toMatchObject(rejected);
    expect(JSON.stringify(found)).not.toContain('99999');
    await agreeOn(0, space, chartOf([valid]));
    expect((await agreeOn(1, space, chartOf([INVALID]))).objects).toMatchObject(rejected);
  });

  it('on fields that do not fit the schema', async () => {
    const space = await newSpace(major);
    const extra = chartOf([{ ...configMap('first'), extra: 'a' }]);
    const { objects } = await agreeOn(major === 4 ? 1 : 0, space, extra);
    expect(objects).toMatchObject([{ invalid: major === 4 ? ['.extra'] : [] }]);
    await agreeOn(1, await newSpace(major), chartOf([{ ...configMap('first'), data: { port: 80 } }]));
  });

  it('on objects whose namespace the chart creates', async () => {
    const space = await newSpace(major);
    const namespace = `${space.name}-apps`;
    const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } };
    const { objects } = await agreeOn(0, space, chartOf([home, configMap('first', {}, { namespace })]));
    expect(objects).toMatchObject([{ invalid: [] }, { invalid: [] }]);
  });

  it('on what adoption changes, removes and leaves', async () => {
    const space = await newSpace(major);
    await space.apply([workload('Deployment', 'app', { hostname: 'old' })]);
    await ok(space.kubectl(['scale', 'deployment/app', '--replicas=5']));
    await ok(space.kubectl(['set', 'env', 'deployment/app', 'TOKEN=hunter2']));
    await ok(space.kubectl(['patch', 'deployment/app', '-p', '{"spec":{"minReadySeconds":7}}']));
    const wanted = workload('Deployment', 'app', { containers: [{ name: 'main', image: 'app:2' }] });
    const chart = chartOf([wanted]);

    const [found] = (await check(space, chart)).objects;
    const [pod, hostname] = ['.spec.template.spec', '.spec.template.spec.hostname'];
    expect(found.leftovers.toSorted()).toEqual([
      '.spec.minReadySeconds',
      '.spec.replicas',
      `${pod}.containers[main].env`,
      hostname,
    ]);
    expect(found).toMatchObject({
      changed: [`${pod}.containers[main].image`],
      removed: major === 4 ? [hostname] : [],
    });
    expect(JSON.stringify(found)).not.toContain('hunter2');
    const [scaled] = (await check(space, chartOf([{ ...wanted, spec: { ...wanted.spec, replicas: 2 } }])))
      .objects;
    expect(scaled.changed).toContain('.spec.replicas');

    await ok(space.cli(['adopt', 'web', chart]));
    await agreeOn(0, space, chart);
    const { spec } = (await space.get<{ spec: { template: { spec: object } } }>(wanted))!;
    const containers = [{ image: 'app:2', env: [{ name: 'TOKEN' }] }];
    expect(spec).toMatchObject({ replicas: 5, minReadySeconds: 7, template: { spec: { containers } } });
    expect('hostname' in spec.template.spec).toBe(major === 3);
  });
});

describe.concurrent('check agrees with Helm on field managers', { timeout: 180_000 }, () => {
  const chart = () => chartOf([configMap('first', { key: 'next' })]);

  async function edited(installer: 3 | 4, upgrader: 3 | 4): Promise<Space> {
    const space = await newSpace(upgrader);
    await ok(client.helm(installer, ['install', 'web', chartOf([configMap('first')]), '-n', space.name]));
    await ok(space.kubectl(['patch', 'configmap', 'first', '-p', '{"data":{"key":"edited"}}']));
    return space;
  }

  it.each([
    [3, 3, [], 0],
    [4, 3, [], 0],
    [3, 4, [], 0],
    [3, 4, ['--server-side=true'], 1],
    [4, 4, [], 1],
    [4, 4, ['--server-side=auto'], 1],
    [4, 4, ['--server-side=false'], 0],
    [4, 4, ['--force-conflicts'], 0],
  ] as const)('after Helm %i, with Helm %i %j', async (installer, upgrader, flags, code) => {
    expect(await agreeOn(code, await edited(installer, upgrader), chart(), ...flags)).toHaveProperty(
      'serverSide',
    );
  });

  it('says that it depends when there is no Helm to ask', async () => {
    const input = JSON.stringify(configMap('first', { key: 'next' }));
    const env = { HELM_BIN: join(client.dir, 'no-helm') };
    const found = await (await edited(4, 4)).cli(['check', 'web', '-f', '-'], { input, env });
    expect(found).toMatchObject({ code: 1, stdout: expect.stringContaining('depend on its version') });
  });

  it.each(TAKING_MAJORS)('when Helm %i takes ownership', async (major) => {
    const space = await newSpace(major);
    await space.apply([configMap('first')]);
    const { objects } = await agreeOn(major === 4 ? 1 : 0, space, chart(), '--take-ownership');
    expect(objects).toMatchObject([{ status: 'unowned', taken: true }]);
  });
});
