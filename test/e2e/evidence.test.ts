import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { Held, heldAt, heldUpgrade, hookJob } from '../harness/held.js';
import { asHook, configMap, widget, widgetDefinition, workload } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { freePort, ok, until } from '../harness/processes.js';
import { CHART, type Ref, type Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { client, expectRecovered, newSpace, QUIET, refused, TAKING_MAJORS, unlock } from './shared.js';

const SHORT = { 'stale-after': '5s' };
const bob = { user: 'bob' };
const deployment = workload('Deployment', 'web');

/** An upgrade that waits for a Deployment, which nothing makes ready. */
async function rolling(space: Space, user: string, hooks: string[] = []) {
  const command = space.upgrade('web', { objects: [deployment], hooks }, { user, flags: ['--wait'] });
  await until('the Deployment', () => space.get(deployment));
  return { kill: () => command.child.kill('SIGKILL') };
}

/** The test chart, with a document that only Helm's parser accepts. */
function oddChart(): string {
  const chart = mkdtempSync(join(client.dir, 'chart-'));
  cpSync(CHART, chart, { recursive: true });
  const odd = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: odd}\ndata:\n  text: "it\\'s"\n`;
  writeFileSync(join(chart, 'templates/a-odd.yaml'), odd);
  return chart;
}

describe.concurrent.each(MAJORS)('a live run on Helm %i is not taken for dead', (major) => {
  it('if the pod of its token had already finished', async () => {
    const space = await newSpace(major);
    const pod = await Pod.start(space, 'job');
    await pod.fail();
    await ok(space.install('web'));
    const upgrade = await rolling(space, pod.user);
    expect(await space.helm(['rollback', 'web', '1'], bob)).toMatchObject(refused('ReleaseBusy'));
    upgrade.kill();
  });

  it("if its pod's status still showed an init container", async () => {
    const space = await newSpace(major);
    const pod = await Pod.start(space, 'job', true);
    await ok(space.install('web'));
    const upgrade = await rolling(space, pod.user);
    await pod.showInit({ running: null, terminated: { exitCode: 0 } });
    await pod.restart();
    expect(await space.helm(['rollback', 'web', '1'], bob)).toMatchObject(refused('ReleaseBusy'));
    upgrade.kill();
    await pod.restart('main', 'sidecar');
    await expectRecovered(space, 'web', /containers have restarted/);
  });

  it("if another release's hook of the same name fails during its rollback", async () => {
    const space = await newSpace(major);
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'hook', image: 'hook' }] } };
    const job = asHook({ ...hookJob('web', 'migrate'), spec: { template } }, 'pre-rollback,pre-upgrade');
    await ok(space.install('web', { objects: [job, deployment] }));
    await ok(space.install('api'));
    const rollback = await heldAt(space, 'migrate', (use) =>
      space.helm(['rollback', 'web', '1', '--wait'], use),
    );
    await rollback.freeze();
    await (
      await Held.at(space, 'web', 'migrate', space.upgrade('api', { objects: [job] }, bob))
    ).finish(false);
    expect(await space.helm(['rollback', 'web', '1', '--no-hooks'], bob)).toMatchObject(
      refused('ReleaseBusy'),
    );
    await rollback.kill();
  });

  it('while a rollout advances that began after a migration', async () => {
    const space = await newSpace(major, { 'stale-after': '8s' });
    const version = (image: string) =>
      workload('Deployment', 'web', { containers: [{ name: 'main', image }] }, { replicas: 50 });
    const advance = (observedGeneration: number, n: number) => {
      const counts = { replicas: 50, updatedReplicas: n, readyReplicas: n, availableReplicas: n };
      return space.patch(deployment, { status: { observedGeneration, ...counts } }, '/status');
    };
    await ok(space.install('web', { objects: [version('app:1')] }));
    await advance(1, 50);
    const upgrade = await heldUpgrade(space, 'web', { flags: ['--wait'] }, { objects: [version('app:2')] });
    await until('a look at the old workload', async () =>
      JSON.stringify(await space.locks()).includes('progress'),
    );
    await upgrade.endHook();
    await until('the new version', async () => (await space.get(deployment))!.metadata.generation === 2);
    for (let n = 1; n <= 13; n++) await Promise.all([advance(2, n), sleep(1000)]);
    expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);
    await upgrade.kill();
    await expectRecovered(space, 'web', /nothing made progress/);
  });

  it('as having nothing to wait for, while an old hook is being deleted', async () => {
    const space = await newSpace(major, SHORT);
    const hook = asHook(
      configMap('scratch', {}, { finalizers: ['example.com/slow'] }),
      'pre-install,pre-upgrade',
    );
    await ok(space.install('web', { objects: [hook] }));
    const upgrade = space.upgrade('web', { objects: [hook] }, { flags: ['--wait'] });
    await expectRecovered(space, 'web', /nothing made progress/);
    await space.patch(hook, { metadata: { finalizers: null } });
    expect(await upgrade).toMatchObject(QUIET);
  });
});

describe.concurrent.each(MAJORS)('a dead run on Helm %i is recovered', (major) => {
  it("although an earlier revision's hook is still running", async () => {
    const space = await newSpace(major);
    const pod = await Pod.start(space, 'job');
    await ok(space.install('web'));
    await (
      await heldAt(space, 'post-upgrade', (use) => space.upgrade('web', { hooks: ['post-upgrade'] }, use))
    ).kill();
    await unlock(space, 2);
    (await rolling(space, pod.user, ['post-upgrade'])).kill();
    await pod.remove();
    await expectRecovered(space, 'web', /its pod is gone/);
    expect(await space.get(hookJob('web', 'post-upgrade'))).toBeDefined();
  });

  it.each([
    ['pre-rollback', 'hook-failed', ['rollback', 'web', '1']],
    ['pre-delete', 'hook-failed', ['uninstall', 'web']],
    ['pre-delete', 'before-hook-creation', ['uninstall', 'web']],
  ])('at once when its %s hook has failed (%s)', async (event, policy, args) => {
    const space = await newSpace(major);
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'hook', image: 'hook' }] } };
    const annotations = { 'helm.sh/hook': event, 'helm.sh/hook-delete-policy': policy };
    const job = {
      ...hookJob('web', event),
      metadata: { name: `web-${event}`, annotations },
      spec: { template },
    };
    await ok(space.install('web', { objects: [job] }));
    expect((await (await heldAt(space, event, (use) => space.helm(args, use))).finish(false)).code).toBe(1);
    expect(await space.helm(['rollback', 'web', '1', '--no-hooks'], bob)).toMatchObject(QUIET);
  });

  it("although a k3s Job has its release's name", async () => {
    const space = await newSpace(major);
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'helm', image: 'helm' }] } };
    await space.create({ ...hookJob('helm', 'install-web'), spec: { template } } as Ref);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    await unlock(space, 2);
    expect(await space.upgrade('web')).toMatchObject(QUIET);
  });

  it('although one of its kinds cannot be listed', async () => {
    const space = await newSpace(major, SHORT);
    const group = `${space.name}.example.com`;
    const definition = widgetDefinition(group);
    definition.spec.versions.push({ ...definition.spec.versions[0]!, name: 'v2', storage: false });
    await space.apply([definition]);
    await ok(space.kubectl(['wait', '--for=condition=Established', `crd/widgets.${group}`]));
    const values = { objects: [{ ...widget(group, 'gear'), apiVersion: `${group}/v2` }] };
    await ok(space.install('web', values));
    const upgrade = await heldUpgrade(space, 'web', {}, values);
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}/` };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    await space.patch(definition, { spec: { conversion } });
    await upgrade.abandon();
    try {
      await expectRecovered(space, 'web', /nothing made progress/);
      expect(await space.statuses('web')).toEqual(['deployed', 'failed']);
    } finally {
      // Other tests list every kind of the shared control plane.
      await space.patch(definition, { spec: { conversion: { strategy: 'None', webhook: null } } });
    }
  });

  it("although its manifest has YAML that only Helm's parser accepts", async () => {
    const space = await newSpace(major, SHORT);
    const chart = oddChart();
    expect(await space.helm(['install', 'web', chart])).toMatchObject(QUIET);
    const upgrade = space.helm(['upgrade', 'web', chart, '--set=hooks={pre-upgrade}']);
    await (await Held.at(space, 'web', 'pre-upgrade', upgrade)).abandon();
    await expectRecovered(space, 'web', /nothing left to wait for/);
  });
});

it.concurrent.each(TAKING_MAJORS)('one odd document hides no conflict, on Helm %i', async (major) => {
  const space = await newSpace(major);
  await ok(space.install('other', { objects: [configMap('web-config')] }));
  const result = await space.helm(['install', 'web', oddChart(), '--take-ownership']);
  expect(result).toMatchObject(refused('OwnershipConflict'));
  expect(await space.statuses('web')).toEqual([]);
});
