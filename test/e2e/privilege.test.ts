import { describe, expect, it } from 'vitest';
import { readWebhookConfigurations } from '../../src/cluster/configurations.js';
import { shortNameOf } from '../../src/controllers/webhook-paths.js';
import { pathOf, VALIDATING } from '../../src/kube/paths.js';
import { HOME } from '../harness/chart.js';
import { guardLog } from '../harness/guard.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap, secret, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { tenantOf } from '../harness/tenant.js';
import { client, eventually, newSpace, QUIET } from './shared.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const CONFINED = /may change only Helm's records and ownership metadata/;

describe.concurrent('a tenant', () => {
  it('learns nothing of another namespace by a hand-made record, and locks and marks nothing there', async () => {
    const [home, victim] = [await newSpace(4), await newSpace(4)];
    const user = await tenantOf(home);
    const plain = secret('plain', { 'hidden-key': 'x' });
    await ok(victim.install('web'));
    const before = await victim.create(plain);
    const manifest = [configMap('web-config'), secret('plain', {})]
      .map((object) => JSON.stringify(object))
      .join('\n---\n');
    const forged = { ...revised(await releaseOf(victim, 'web', 1), { status: 'pending-install' }), manifest };

    for (const name of ['spy', 'web'])
      expect(await store(home, user, 'POST', toRecord({ ...forged, name }))).toEqual([]);
    expect((await victim.get(plain))!.metadata).toEqual(before.metadata);
    expect(await victim.upgrade('web', { marker: 'second' })).toMatchObject(QUIET);
    expect(await victim.helm(['uninstall', 'web'])).toMatchObject(QUIET);
  });

  it('learns nothing from the verdict on a record that no known holder wrote', async () => {
    const [home, victim] = [await newSpace(4, { mode: 'off', 'stale-after': '5s' }), await newSpace(4)];
    const unready = workload('Deployment', 'app');
    await ok(victim.install('web', { objects: [unready] }));
    const forged = revised(await releaseOf(victim, 'web', 1), { status: 'pending-install' });
    await store(home, await tenantOf(home), 'POST', toRecord(forged));
    await home.startGuarding();
    await eventually(async () =>
      expect((await home.events('ReleaseRecovered'))[0]).toContain('nothing left to wait for'),
    );
  });

  it("cannot lock a release by another record's labels", async () => {
    const space = await newSpace(4);
    await ok(space.install('web'));
    const pending = revised(await releaseOf(space, 'web', 1), { status: 'pending-upgrade' }, 2);
    await store(
      space,
      await tenantOf(space),
      'POST',
      toRecord({ ...pending, name: 'mine' }, { name: 'web' }),
    );
    await eventually(async () => expect(await space.locks()).toEqual([]));
  });

  it('adopts and previews only the kinds that it may patch, whatever scope it claims', async () => {
    const space = await newSpace(4);
    const user = await tenantOf(space);
    const [own, foreign] = [configMap('app'), workload('Deployment', 'app')];
    await space.apply([own, foreign]);
    const { stderr } = await space.setPolicy('unowned', [{ release: 'web', names: ['app'] }], { user });
    expect(stderr).toContain('ConfigMap');
    expect(stderr).not.toContain('Deployment');
    await eventually(async () => expect(await space.ownerOf(own)).toBe('web'));

    for (const scope of ['-', '=deployments.apps'])
      await ok(
        space.kubectl(
          ['annotate', 'namespace', space.name, `helm-guard.io/adopt-scope${scope}`, '--overwrite'],
          { user },
        ),
      );
    await space.patch(foreign, { metadata: { labels: { written: 'again' } } });
    expect(await space.ownerOf(foreign)).toBeUndefined();
  });
});

describe.concurrent('the service account', () => {
  const patch = (path: string, body: object) =>
    client.apiAs('guard').call('PATCH', path, { body, contentType: 'application/merge-patch+json' });

  const jsonPatch = (path: string, ...body: object[]) =>
    client
      .apiAs('guard')
      .call('PATCH', path, { body, contentType: 'application/json-patch+json', query: { dryRun: 'All' } });

  it('can change ownership metadata and nothing else', async () => {
    const space = await newSpace(4);
    const [deployment, key] = [workload('Deployment', 'app'), secret('key', { a: 'b' })];
    const disguised = {
      ...workload('Deployment', 'other'),
      metadata: { name: 'other', labels: { owner: 'helm' } },
    };
    const role = { apiVersion: RBAC, kind: 'Role', metadata: { name: 'app' } };
    const binding = {
      ...role,
      kind: 'RoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'admin' },
    };
    await space.apply([deployment, disguised, key, role, binding]);
    for (const object of [deployment, role, binding])
      await patch(space.path(object), { metadata: { annotations: { 'meta.helm.sh/release-name': 'web' } } });
    for (const [path, body] of [
      [space.path(deployment), { spec: { replicas: 0 } }],
      [space.path(disguised), { spec: { replicas: 0 } }],
      [space.path(deployment), { metadata: { labels: { other: 'x' } } }],
      [space.path(deployment), { metadata: { finalizers: ['example.com/x'] } }],
      [space.path(key), { stringData: { a: 'c' } }],
      [space.path(key), { metadata: { labels: { owner: 'helm', status: 'failed' } } }],
      [space.path(role), { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] }],
      [space.path(binding), { subjects: [{ kind: 'ServiceAccount', name: 'helm-guard', namespace: HOME }] }],
      [pathOf(RBAC, 'clusterroles', undefined, 'helm-guard'), { rules: [] }],
    ] as const)
      await expect(patch(path, body)).rejects.toThrow(CONFINED);
  });

  it('cannot touch its policies, nodes, subresources or other webhooks', async () => {
    const space = await newSpace(4);
    const deployment = workload('Deployment', 'app');
    await space.create(deployment);
    const admission = (plural: string, name: string) =>
      pathOf('admissionregistration.k8s.io/v1', plural, undefined, name);
    for (const path of [
      admission('validatingadmissionpolicies', 'helm-guard'),
      admission('validatingadmissionpolicybindings', 'helm-guard'),
      admission('validatingwebhookconfigurations', 'another'),
      pathOf('flowcontrol.apiserver.k8s.io/v1', 'flowschemas', undefined, 'helm-guard'),
      pathOf('v1', 'nodes', undefined, 'node'),
      pathOf('coordination.k8s.io/v1', 'leases', 'kube-system', 'kube-scheduler'),
      `${pathOf('v1', 'pods', space.name, 'app')}/ephemeralcontainers`,
      `${space.path(deployment)}/scale`,
      `${space.path(deployment)}/status`,
    ])
      await expect(patch(path, {})).rejects.toThrow(/cannot patch resource/);
  });

  it('cannot change its own settings or records, or ask for a token through a Secret', async () => {
    const ONLY_CA = /may write only its CA Secret|may change only/;
    for (const [plural, name] of [
      ['configmaps', 'helm-guard'],
      ['secrets', 'sh.helm.release.v1.helm-guard.v1'],
    ] as const)
      await expect(patch(pathOf('v1', plural, HOME, name), { data: { a: 'Yg==' } })).rejects.toThrow(ONLY_CA);
    const metadata = { name: 'token', annotations: { 'kubernetes.io/service-account.name': 'default' } };
    const body = { metadata, type: 'kubernetes.io/service-account-token' };
    await expect(client.apiAs('guard').call('POST', pathOf('v1', 'secrets', HOME), { body })).rejects.toThrow(
      ONLY_CA,
    );
  });

  it('cannot redirect, widen or redefine its webhooks', async () => {
    const [{ webhooks = [] } = {}] = await readWebhookConfigurations(client.api);
    const at = (name: string) =>
      `/webhooks/${webhooks.findIndex((webhook) => shortNameOf(webhook) === name)}`;
    const rule = {
      operations: ['CREATE'],
      apiGroups: [''],
      apiVersions: ['*'],
      resources: ['pods'],
      scope: '*',
    };
    for (const [path, value, cause] of [
      [`${at('objects')}/clientConfig/url`, 'https://127.0.0.1:1/', 'another server'],
      [`${at('objects')}/clientConfig`, { service: { name: 'a', namespace: 'b' } }, 'another server'],
      [`${at('objects')}/failurePolicy`, 'Fail', 'redefine'],
      [`${at('records-strict')}/namespaceSelector`, {}, 'redefine'],
      [
        `${at('records-strict')}/matchConditions/-`,
        { name: 'needed-by-a-lock', expression: 'true' },
        'redefine',
      ],
      ['/webhooks/-', { ...webhooks[0], name: 'new.helm-guard.io' }, 'redefine'],
      ['/metadata/annotations/a', 'b', 'redefine'],
      [`${at('policy')}/rules`, [rule], 'only the rules'],
      [`${at('objects-strict')}/rules`, [rule], 'only the rules'],
      [`${at('objects')}/rules`, [{ ...rule, apiGroups: ['*'] }], 'only the rules'],
      [`${at('objects')}/rules`, [{ ...rule, resources: ['pods/exec'] }], 'only the rules'],
    ] as const)
      await expect(jsonPatch(`${VALIDATING}/helm-guard`, { op: 'add', path, value })).rejects.toThrow(cause);
  });

  it('can neither delete nor create objects, nor reach into pods and nodes', async () => {
    for (const action of [
      'delete secrets',
      'create pods',
      'get pods --subresource=exec',
      'get nodes --subresource=proxy',
      'impersonate users',
    ])
      expect((await client.kubectl(['auth', 'can-i', ...action.split(' ')], { user: 'guard' })).stdout).toBe(
        'no\n',
      );
  });
});

it('keeps values and Secret data out of answers, the log and Events', async () => {
  const space = await newSpace(4);
  const canary = `canary-${space.name}`;
  const values = { marker: canary, objects: [secret('key', { password: canary })] };
  await ok(space.install('web', values));
  await (await heldUpgrade(space, 'web', {}, values)).kill();
  const denial = await space.helm(['rollback', 'web', '1'], { user: 'bob' });
  const release = await releaseOf(space, 'web', 2);
  const broken = toRecord({
    ...release,
    name: 'broken',
    manifest: `kind: Secret\ndata: {a: "${canary}\n  b: *${canary}`,
  });
  const warnings = await store(space, 'bob', 'POST', broken);
  await eventually(async () => expect(await space.events('UnreadableRecord')).toHaveLength(1));

  const said = [
    denial.stderr,
    ...warnings,
    guardLog(client),
    await ok(space.kubectl(['get', 'events,leases', '-A', '-o', 'json'])),
  ].join();
  expect(said).toContain('UnreadableRecord');
  for (const text of [canary, btoa(canary)]) expect(said).not.toContain(text);
});
