import { describe, expect, it } from 'vitest';
import { readWebhookConfigurations } from '../../src/cluster/configurations.js';
import { shortNameOf } from '../../src/controllers/webhook-paths.js';
import { pathOf } from '../../src/kube/paths.js';
import { heldUpgrade } from '../harness/held.js';
import { clusterRole, configMap, INVALID, widget, widgetDefinition } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok } from '../harness/processes.js';
import { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { ownPlane } from './own-plane.js';
import { eventually, QUIET, refused, unlock, warned } from './shared.js';

const own = ownPlane({ direct: true });
const many = (count: number, marker = 'a') =>
  Array.from({ length: count }, (_, n) => configMap(`c${n}`, { marker }));

async function rulesOf(name?: string) {
  const webhooks = (await readWebhookConfigurations(own.plane.client.api)).flatMap(
    (found) => found.webhooks ?? [],
  );
  return webhooks
    .filter((webhook) => !name || shortNameOf(webhook) === name)
    .flatMap(({ rules = [] }) => rules);
}

it('names every API group, and none that holds Leases, Nodes or Events', async () => {
  const rules = await rulesOf();
  const groups = new Set(rules.flatMap(({ apiGroups }) => apiGroups));
  const core = new Set(
    rules.flatMap(({ apiGroups, resources }) => (apiGroups.includes('') ? resources : [])),
  );
  expect(['apps', '*', 'coordination.k8s.io', 'events.k8s.io'].filter((group) => groups.has(group))).toEqual([
    'apps',
  ]);
  expect(['secrets', '*', 'nodes', 'events'].filter((resource) => core.has(resource))).toEqual(['secrets']);
});

describe.each(MAJORS)('Helm %i', (major) => {
  it('sends two reviews for an upgrade of any size, even where policy adopts', async () => {
    const space = await Space.create(own.plane.client, major, { adopt: 'unowned' });
    await ok(space.install('web', { objects: many(20) }));
    const before = await own.guard.metric(/reviews_total/);
    await ok(space.upgrade('web', { objects: many(20, 'b') }));
    expect((await own.guard.metric(/reviews_total/)) - before).toBe(2);
  });

  it("keeps another release's Lease when an upgrade drops the chart's last one", async () => {
    const space = await Space.create(own.plane.client, major);
    const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'leader' } };
    await ok(space.install('web', { objects: [lease] }));
    await space.patch(lease, { metadata: { annotations: { 'meta.helm.sh/release-name': 'new' } } });
    await ok(space.install('new', { objects: [lease] }));
    await eventually(async () => expect(await rulesOf('extra-deletes')).toEqual([]));
    expect(await space.upgrade('web')).toMatchObject(warned('ObjectKept'));
    expect(await space.ownerOf(lease)).toBe('new');
  });

  it("reviews the delete of an adopted object that bears no mark, but not of its kind's other objects", async () => {
    const space = await Space.create(own.plane.client, major);
    const [adopted, other] = [clusterRole(space.name), clusterRole(`${space.name}-other`)];
    await space.apply([adopted, other]);
    await space.install('web', { objects: [adopted, INVALID] }, { flags: ['--take-ownership'] });
    await eventually(async () =>
      expect(await rulesOf('extra-deletes')).toMatchObject([{ resources: ['clusterroles'] }]),
    );
    const before = await own.guard.metric(/reviews_total/);
    await space.remove(other);
    expect(await own.guard.metric(/reviews_total/)).toBe(before);
    await ok(space.helm(['uninstall', 'web']));
    expect(await space.get(adopted)).toBeDefined();
  });

  it("guards a new API group's objects, and reviews a late run's writes only while it may be alive", async () => {
    const space = await Space.create(own.plane.client, major);
    const group = `${space.name}.example.com`;
    await space.apply([widgetDefinition(group)]);
    await eventually(async () =>
      expect((await rulesOf('objects')).flatMap((rule) => rule.apiGroups)).toContain(group),
    );
    const object = widget(group, 'one');
    await eventually(() => ok(space.install('web', { objects: [object] })));
    expect(await rulesOf('late-writes')).toEqual([]);

    const late = await heldUpgrade(
      space,
      'web',
      {},
      { marker: 'first', objects: [{ ...object, spec: { size: 2 } }] },
    );
    await late.freeze();
    await unlock(space, 2);
    expect(await space.upgrade('web', { objects: [object] }, { user: 'bob' })).toMatchObject(QUIET);
    expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
    expect(await space.get(object)).toMatchObject({ spec: { size: 1 } });
    await ok(own.plane.client.kubectl(['delete', 'leases', '--all', '-n', 'helm-guard']));
    await eventually(async () => expect(await rulesOf('late-writes')).toEqual([]));
  });
});

it('has a priority level of its own, so a full queue of deletes cannot defeat a refusal', async () => {
  const { client } = own.plane;
  const space = await Space.create(client, 4);
  const objects = many(60);
  const { user } = await Pod.start(space, 'job');
  await ok(space.install('web', { objects }));
  await heldUpgrade(space, 'web', {}, { objects });
  const body = {
    metadata: { annotations: { 'apf.kubernetes.io/autoupdate-spec': 'false' } },
    spec: { limited: { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, lendablePercent: 0 } },
  };
  const level = pathOf(
    'flowcontrol.apiserver.k8s.io/v1',
    'prioritylevelconfigurations',
    undefined,
    'workload-low',
  );
  await client.api.call('PATCH', level, { body, contentType: 'application/merge-patch+json' });

  expect(await space.helm(['uninstall', 'web'], { user })).toMatchObject(refused('ReleaseBusy'));
  expect(await own.guard.metric(/code="GuardUnavailable"/)).toBe(0);
  expect((await Promise.all(objects.map((object) => space.get(object)))).filter(Boolean)).toHaveLength(60);
});
