import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { probe } from '../../src/cluster/dry-runs.js';
import { readWebhookConfigurations } from '../../src/cluster/configurations.js';
import { GUARD_CHART, HOME, INSTALL_YAML } from '../harness/chart.js';
import { CLI } from '../harness/client.js';
import { eventually, expectDeployed, QUIET, refused } from '../harness/expectations.js';
import { section } from '../harness/manual.js';
import { configMap } from '../harness/objects.js';
import { ok, until } from '../harness/processes.js';
import { releasedTree } from '../harness/released.js';
import { Space } from '../harness/space.js';
import { MAJORS, ROOT, tool, type Major } from '../harness/tools.js';
import { describeHelmInPods } from './helm-in-pods.js';
import { failedOpen, underLoad } from './load.js';
import { NODE_ADDRESS, OneNode } from './node.js';
import { container, finishMigration, MIGRATION, running, SERVES, startCi } from './workloads.js';

// The tests share one node, because building the images and starting it takes minutes.
let node: OneNode;
beforeAll(async () => void (node = await OneNode.start()));
afterAll(() => node?.stop());

const newSpace = (major: Major, policy?: Record<string, string>) => Space.create(node.client, major, policy);
const inHome = (...args: string[]) => ok(node.client.kubectl(['-n', HOME, ...args]));
const NOTHING_MISSED = {
  problems: [],
  probes: expect.toSatisfy((n) => n > 20),
  upgrades: expect.toSatisfy((n) => n > 1),
};

async function replicas(): Promise<{ address: string; ready: boolean; restarts: number }[]> {
  type Status = { podIP: string; containerStatuses?: { ready: boolean; restartCount: number }[] };
  const { items } = JSON.parse(await inHome('get', 'pods', '-o', 'json')) as { items: { status: Status }[] };
  return items.map(({ status: { podIP, containerStatuses: [first] = [] } }) => ({
    address: podIP,
    ready: first?.ready ?? false,
    restarts: first?.restartCount ?? 0,
  }));
}

async function rolledOut(): Promise<void> {
  await inHome('rollout', 'status', 'deployment/helm-guard', '--timeout=150s');
  await until('the old replicas to end', async () => (await replicas()).length === 2);
  await until('the webhook to answer', () => probe(node.client.api, 'default'));
}

async function deployGuard(major: Major, chart: string, ...flags: string[]): Promise<void> {
  await ok(
    node.client.helm(major, [
      'upgrade',
      '-i',
      'helm-guard',
      chart,
      '-n',
      HOME,
      '--create-namespace',
      ...flags,
    ]),
  );
  await rolledOut();
}

async function removeGuard(major: Major): Promise<void> {
  await ok(node.client.helm(major, ['uninstall', 'helm-guard', '-n', HOME]));
  await inHome('delete', 'pods', '--all', '--grace-period=1');
}

async function webhooks() {
  return (await readWebhookConfigurations(node.client.api)).flatMap((found) => found.webhooks ?? []);
}

describe.each(MAJORS)('an installation of 0.1.0, on Helm %i', (major) => {
  afterAll(() => removeGuard(major));

  it('is upgraded under load with no missed review, and so is the upgrade after that', async () => {
    await deployGuard(major, join(releasedTree(), 'manifests/chart'));
    const upgrades = async () => {
      await deployGuard(major, GUARD_CHART);
      await eventually(async () =>
        expect(JSON.stringify(await webhooks())).not.toContain('"apiGroups":["*"]'),
      );
      await deployGuard(major, GUARD_CHART);
    };
    expect(await underLoad(await newSpace(major), upgrades)).toEqual(NOTHING_MISSED);
    expect(JSON.stringify(await webhooks())).not.toContain('previous-');
  });
});

describe('the install page', () => {
  // containerd takes this for the same image as the chart's default.
  const steps = (title: string, space: Space) =>
    section('install.md', title, space, { manifests: join(ROOT, 'manifests') }, { REGISTRY: 'library' });
  // The positions of the section's code blocks. The first two need npm and Docker.
  const BLOCKS = { install: 2, events: 3, enforce: 4, withoutHelm: 5 };
  afterEach(async () => {
    await ok(node.client.helm(3, ['uninstall', 'helm-guard', '-n', HOME, '--ignore-not-found']));
    await ok(node.client.kubectl(['delete', '-f', INSTALL_YAML, '--ignore-not-found']));
  });
  const modeIn = (namespace: string) => probe(node.client.api, namespace);

  it('rolls out from warn to enforce, and turns off and on again', async () => {
    const space = await newSpace(3);
    const rollOut = steps('Roll out', space);
    await ok(rollOut(BLOCKS.install));
    expect(await modeIn(space.name)).toBe('warn');
    for (const step of [BLOCKS.events, BLOCKS.enforce]) await ok(rollOut(step));
    await eventually(async () =>
      expect([await modeIn(space.name), await modeIn('default')]).toEqual(['enforce', 'enforce']),
    );
    await ok(steps('Turn it off', space)(0));
    await eventually(async () => expect(await modeIn(space.name)).toBeUndefined());
    await deployGuard(3, GUARD_CHART);
  });

  it('installs without Helm', async () => {
    await ok(steps('Roll out', await newSpace(3))(BLOCKS.withoutHelm));
    await rolledOut();
    expect(await modeIn('default')).toBe('enforce');
  });
});

describe('the chart with its default values', () => {
  beforeAll(() => deployGuard(4, GUARD_CHART));

  it('runs on Node 24, logs only JSON, and satisfies doctor', async () => {
    expect(await inHome('exec', 'deployment/helm-guard', '--', 'node', '--version')).toMatch(/^v24\./);
    expect(await inHome('logs', 'deployment/helm-guard')).toMatch(/^(\{.*\}\n)+$/);
    expect(await node.client.run(tool('node24'), [CLI, 'doctor'])).toMatchObject({ code: 0, stderr: '' });
  });

  describeHelmInPods(newSpace);

  it.each([
    ['the pod network', false],
    ["the host's network", true],
  ])("tells a tenant's pod on %s nothing", async (_, hostNetwork) => {
    const space = await newSpace(3);
    await ok(space.install('web'));
    await startCi(space, { hostNetwork, containers: [container('main', SERVES)] });
    await running(space, 'ci');
    const oldObject = await space.get(configMap('web-config'));
    const request = { uid: 'u', operation: 'DELETE', userInfo: { username: 'alice' }, oldObject };
    const post = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ request }),
    };
    const service = await inHome(
      'get',
      'service/helm-guard',
      '-o=jsonpath={.spec.clusterIP}:{.spec.ports[0].port}',
    );
    const hosts = [service, ...(await replicas()).map(({ address }) => `${address}:10250`)];
    const paths = ['/validate', '/objects/', `/objects/${Date.now().toString(36)}-${'0'.repeat(32)}`];
    const urls = hosts.flatMap((host) => paths.map((path) => `https://${host}${path}`));
    const input = `for (const url of ${JSON.stringify(urls)}) {
      const answer = await fetch(url, ${JSON.stringify(post)});
      console.log(answer.status, await answer.text());
    }`;
    const command = ['exec', '-i', 'ci', '--', 'env', 'NODE_TLS_REJECT_UNAUTHORIZED=0', 'node'];
    const answers = (await ok(space.kubectl(command, { input }))).trim().split('\n');
    expect(answers).toEqual(urls.map(() => '403 {"error":"only an API server may send reviews"}'));
  });

  it('misses no review in a rolling restart', async () => {
    const space = await newSpace(4);
    const before = await failedOpen(space);
    const restart = () => inHome('rollout', 'restart', 'deployment/helm-guard').then(rolledOut);
    expect(await underLoad(space, restart)).toEqual(NOTHING_MISSED);
    expect(await failedOpen(space)).toBe(before);
  });

  it('misses no review while its CA is replaced', async () => {
    const space = await newSpace(3);
    const before = await failedOpen(space);
    const rotate = async () => {
      const old = await inHome('get', 'secret/helm-guard-ca', '-o=jsonpath={.data.tls\\.crt}');
      await inHome('delete', 'secret/helm-guard-ca');
      await inHome('wait', 'secret/helm-guard-ca', '--for=create');
      const current = await inHome('get', 'secret/helm-guard-ca', '-o=jsonpath={.data.tls\\.crt}');
      expect(current).not.toBe(old);
      // New replicas have only the new CA, and the API server must shake hands with them.
      await inHome('rollout', 'restart', 'deployment/helm-guard').then(rolledOut);
    };
    expect(await underLoad(space, rotate)).toEqual(NOTHING_MISSED);
    expect(await failedOpen(space)).toBe(before);
  });

  it.each([
    ['the replicas cannot reach the API server', () => `INPUT -i pods -p tcp --dport ${node.plane.port}`],
    [
      'the API server cannot reach the replicas',
      () => `OUTPUT ! -d ${NODE_ADDRESS} -o pods -p tcp --dport 10250`,
    ],
  ])('lets Helm work while %s, and guards again afterwards', async (_, rule) => {
    const [space, strict] = [await newSpace(4), await newSpace(3, { 'on-outage': 'deny' })];
    const objects = Array.from({ length: 50 }, (_item, n) => configMap(`object-${n}`));
    await Promise.all([ok(space.install('web', { objects })), ok(strict.install('web'))]);
    await node.dropping(rule(), async () => {
      const changed = objects.map((object) => ({ ...object, data: { key: 'changed' } }));
      const ends = await Promise.all([
        space.upgrade('web', { marker: 'cut', objects: changed }),
        strict.upgrade('web', { marker: 'cut' }),
      ]);
      expect(ends).toMatchObject([
        { code: 0 },
        { code: 1, stderr: expect.stringContaining('records-strict.helm-guard.io') },
      ]);
    });
    await expectDeployed(space, 'cut');
    await expectDeployed(strict, 'first');

    await eventually(
      async () => expect(await strict.upgrade('web', { marker: 'back' })).toMatchObject(QUIET),
      90_000,
    );
    const upgrade = space.upgrade('web', { marker: 'back', objects: [MIGRATION] }, { user: 'alice' });
    await running(space, 'job/migrate');
    expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(refused('ReleaseBusy'));
    await finishMigration(space);
    expect(await upgrade).toMatchObject(QUIET);
    await eventually(async () =>
      expect(await replicas()).toMatchObject([1, 2].map(() => ({ ready: true, restarts: 0 }))),
    );
  });
});
