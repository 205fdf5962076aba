import { describe, expect, it } from 'vitest';
import { claim, clusterRole, configMap, INVALID, secret, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { Space, type Ref } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, exitsQuietly, newSpace, QUIET, refused, warned } from './shared.js';

const of = (release: string) => ({ labels: { 'app.kubernetes.io/instance': release } });

function owners(space: Space, refs: Ref[]) {
  return Promise.all(refs.map((ref) => space.ownerOf(ref)));
}

function uids(space: Space, refs: Ref[]) {
  return Promise.all(refs.map(async (ref) => (await space.get(ref))!.metadata.uid));
}

function adopted(space: Space, refs: Ref[], release: string) {
  return eventually(async () => expect(await owners(space, refs)).toEqual(refs.map(() => release)));
}

/** A network plugin. Its newer version changes a volume's source, which no merge of the two survives. */
function networkPlugin(name: string, version: 1 | 2): Ref[] {
  const volume = version === 1 ? { hostPath: { path: '/run' } } : { emptyDir: {} };
  const pod = {
    containers: [{ name: 'agent', image: `cni:${version}` }],
    volumes: [{ name: 'run', ...volume }],
  };
  const rbac = 'rbac.authorization.k8s.io';
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    configMap(name, version === 1 ? { mode: 'old', retired: 'hunter2' } : { mode: 'new' }),
    secret(name, version === 1 ? { key: 'old', spare: 'hunter2' } : { key: 'new' }),
    clusterRole(name, version === 1 ? ['get'] : ['get', 'list']),
    {
      apiVersion: `${rbac}/v1`,
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: 'kube-system' }],
    } as Ref,
    workload('DaemonSet', name, pod),
    workload('Deployment', name, pod, version === 1 ? { replicas: 3 } : {}),
  ];
}

describe.concurrent.each(MAJORS)('adoption on Helm %i', (major) => {
  it('is off by default, and a plain install then fails by itself', async () => {
    const space = await newSpace(major);
    await space.apply([configMap('web-config', { marker: 'old' }, of('web'))]);
    expect(await space.install('web')).toMatchObject(exitsQuietly(1));
    expect(await space.marker('web')).toBe('old');
  });

  it.each([[[]], [['--server-side']]])(
    'sweeps by the instance label after kubectl apply %j',
    async (flags) => {
      const space = await newSpace(major);
      const [config, other] = [configMap('web-config', { marker: 'old' }, of('web')), configMap('other')];
      await space.apply([config, other], ...flags);
      const [before, untouched] = [await uids(space, [config]), await space.get(other)];

      const preview = await space.setPolicy('unowned');
      expect(preview).toMatchObject(warned('AdoptionPreview'));
      expect(preview.stderr).toContain(`ConfigMap ${space.name}/web-config will be adopted by release web`);
      await adopted(space, [config], 'web');
      expect(await space.install('web')).toMatchObject(QUIET);
      expect([await uids(space, [config]), await space.marker('web')]).toEqual([before, 'first']);
      expect(await space.get(other)).toEqual(untouched);
      await eventually(async () =>
        expect((await space.get(config))!.metadata.annotations).not.toHaveProperty([
          'helm-guard.io/adopted-by',
        ]),
      );
    },
  );

  it('annotates objects as they are written, by the first matching rule', async () => {
    const space = await newSpace(major);
    const rules =
      '\uFEFF- release: web\r\n  names: ["web-*"]\r\n  kinds: [configmap]\r\n- release: rest\r\n  selector: tier=back\r\n';
    await ok(space.setPolicy('unowned', rules));
    const back = { labels: { tier: 'back' } };
    const probe = JSON.stringify(configMap('web-probe'));
    await eventually(async () =>
      expect(await space.kubectl(['create', '--dry-run=server', '-f', '-'], { input: probe })).toMatchObject(
        warned('ObjectAdopted'),
      ),
    );
    const objects = [
      configMap('web-config', { marker: 'old' }, back),
      secret('web-key', {}, back),
      secret('web-other', {}),
    ];
    await space.apply(objects);
    expect(await owners(space, objects)).toEqual(['web', 'rest', undefined]);

    await space.apply([configMap('web-config', { marker: 'edited' }, back)]);
    expect(await space.install('web')).toMatchObject(QUIET);
    expect(await space.marker('web')).toBe('first');
  });

  it('lets its applier go on with an object that no manifest lists', async () => {
    const space = await newSpace(major);
    const version = (data: Record<string, string>) => configMap('extra', data, of('web'));
    await space.apply([version({ a: '1', b: '1' })], '--server-side');
    await ok(space.setPolicy('unowned'));
    await adopted(space, [version({})], 'web');
    await ok(space.install('web'));
    await space.apply([version({ a: '2' })], '--server-side');
    expect((await space.get(version({})))!.data).toEqual({ a: '2' });
  });

  it('leaves what others manage, and claims that no rule names by kind', async () => {
    const space = await newSpace(major);
    const { uid } = (await space.create(secret('parent', {}))).metadata;
    const left = [
      claim('x-data'),
      configMap('x-argo', {}, { annotations: { 'argocd.argoproj.io/tracking-id': 'app' } }),
      configMap('x-flux', {}, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'app' } }),
      configMap('x-tool', {}, { labels: { 'app.kubernetes.io/managed-by': 'pulumi' } }),
      configMap('x-hook', {}, { annotations: { 'helm.sh/hook': 'pre-install' } }),
      configMap(
        'x-child',
        {},
        { ownerReferences: [{ apiVersion: 'v1', kind: 'Secret', name: 'parent', uid, controller: true }] },
      ),
    ];
    const taken = [configMap('x-plain'), claim('y-data')];
    await space.apply([...left, ...taken]);
    const rules = [
      { release: 'web', names: ['x-*'] },
      { release: 'web', names: ['y-*'], kinds: ['PersistentVolumeClaim'] },
    ];
    const { stderr } = await space.setPolicy('orphaned', rules);
    expect(stderr.match(/[xy]-\w+/g)).toEqual(['x-plain', 'y-data']);
    await adopted(space, taken, 'web');
    expect(await owners(space, left)).toEqual(left.map(() => undefined));
  });

  it('takes orphans only with adopt=orphaned, and owned objects never', async () => {
    const space = await newSpace(major);
    const orphan = configMap('x-orphan', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
    const [owned, plain] = [configMap('x-owned'), configMap('x-plain')];
    await ok(space.install('gone', { objects: [orphan] }));
    await ok(space.helm(['uninstall', 'gone']));
    await ok(space.install('here', { objects: [owned] }));
    await space.create(plain);
    const rules = [{ release: 'web', names: ['x-*'] }];

    await ok(space.setPolicy('unowned', rules));
    await adopted(space, [plain], 'web');
    expect(await owners(space, [orphan, owned])).toEqual(['gone', 'here']);
    await ok(space.setPolicy('orphaned', rules));
    await adopted(space, [orphan], 'web');
    expect(await space.ownerOf(owned)).toBe('here');
    expect(await space.install('web', { objects: [orphan] })).toMatchObject(QUIET);
  });

  it.each(['atomic', 'uninstall'])(
    'keeps an adopted object through a failed first install and its %s',
    async (cleanup) => {
      const space = await newSpace(major);
      const data = configMap('data', { rows: 'many' }, of('web'));
      await space.apply([data]);
      await ok(space.setPolicy('unowned'));
      await adopted(space, [data], 'web');
      const before = await uids(space, [data]);

      const install = await space.install(
        'web',
        { objects: [data, INVALID] },
        { flags: cleanup === 'atomic' ? [space.atomic, '--timeout=2s'] : [] },
      );
      expect(install.code).toBe(1);
      const { stderr } =
        cleanup === 'atomic' ? install : await space.helm(['uninstall', 'web'], { user: 'bob' });
      expect(stderr).toContain('[helm-guard:ObjectKept]');
      expect([await uids(space, [data]), await space.statuses('web')]).toEqual([before, []]);

      await ok(space.install('web', { objects: [data] }));
      expect(await space.helm(['uninstall', 'web'])).toMatchObject(QUIET);
      expect(await space.get(data)).toBeUndefined();
    },
  );

  it.each(['rule', 'command'])('moves an add-on between installed releases by one %s', async (way) => {
    const space = await newSpace(major);
    const moving = [configMap('logging-settings'), workload('DaemonSet', 'logging-agent')];
    await ok(space.install('app-logging', { objects: moving }));
    const before = await uids(space, moving);
    const rules = [{ release: 'base-logging', from: 'app-logging', names: ['logging-*'] }];
    const adopt = ['adopt', 'base-logging', '--from', 'app-logging', '-f', '-'];
    await ok(
      way === 'rule'
        ? space.setPolicy('unowned', rules)
        : space.cli(adopt, { input: JSON.stringify(moving) }),
    );
    await adopted(space, moving, 'base-logging');

    // The command takes the objects out of the stored manifest, and then Helm's own check stops the upgrade.
    expect(await space.upgrade('app-logging', { objects: moving })).toMatchObject(
      way === 'rule' ? refused('OwnershipConflict') : exitsQuietly(1),
    );
    expect(await space.install('base-logging', { objects: moving })).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'app-logging'])).toMatchObject(
      way === 'rule' ? warned('ObjectKept') : QUIET,
    );
    expect([await uids(space, moving), await space.marker('app-logging')]).toEqual([before, undefined]);
  });
});

describe.each(MAJORS)('a network plugin in kube-system on Helm %i', (major) => {
  it('is adopted and upgraded by a plain install, with every UID unchanged', async () => {
    const space = new Space(client, major, 'kube-system');
    const name = `cni${major}-agent`;
    const [old, objects] = [networkPlugin(name, 1), networkPlugin(name, 2)];
    await space.apply(old);
    const before = await uids(space, old);
    await ok(space.setPolicy('unowned', [{ release: 'cni', names: [`cni${major}-*`] }]));
    await adopted(space, old, 'cni');

    const install = await space.install('cni', { objects });
    expect(install).toMatchObject(warned('LeftoverKeys'));
    expect(install.stderr).toMatch(/ConfigMap \S+ keeps keys that the chart lacks: retired/);
    expect(install.stderr).toMatch(/Secret \S+ keeps keys that the chart lacks: spare/);
    expect(install.stderr).not.toContain('hunter2');
    expect(await uids(space, old)).toEqual(before);
    expect((await space.get(objects[1]!))!.data).toEqual({ mode: 'new', retired: 'hunter2' });
    expect(await space.get(objects[6]!)).toMatchObject({
      spec: {
        replicas: 3,
        template: { spec: { containers: [{ image: 'cni:2' }], volumes: [{ emptyDir: {} }] } },
      },
    });
    expect(await space.helm(['uninstall', 'cni'])).toMatchObject(QUIET);
  });
});
