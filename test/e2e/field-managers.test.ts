import { describe, expect, it } from 'vitest';
import { Held } from '../harness/held.js';
import { configMap, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, toRecord } from '../harness/records.js';
import type { Ref, Space } from '../harness/space.js';
import { eventually, newSpace } from './shared.js';

function app(image: string, env?: object[]) {
  return workload('Deployment', 'app', { containers: [{ name: 'main', image, env }] });
}

const containerOf = async (space: Space) =>
  (await space.get<ReturnType<typeof app>>(app('')))!.spec.template.spec.containers[0];

async function adoptedAfter(apply: (space: Space) => Promise<unknown>, ref: Ref): Promise<Space> {
  const space = await newSpace(4);
  await apply(space);
  await ok(space.setPolicy('unowned', [{ release: 'web', names: [ref.metadata.name] }]));
  await eventually(async () => expect(await space.ownerOf(ref)).toBe('web'));
  return space;
}

/** An apply as Helm 4's library sends it for a program of this name. */
function applyAs(space: Space, manager: string, object: Ref) {
  const metadata = {
    ...object.metadata,
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': space.name },
  };
  const call = {
    body: { ...object, metadata },
    contentType: 'application/apply-patch+yaml',
    query: { fieldManager: manager },
  };
  return space.client.apiAs('alice').call('PATCH', space.path(object), call);
}

/** Stores a pending install of these objects, as a program of this name does. */
async function beginAs(space: Space, manager: string, objects: object[]): Promise<void> {
  const other = await newSpace(4);
  const held = await Held.at(
    other,
    'web',
    'pre-install',
    other.install('web', { objects, hooks: ['pre-install'] }),
  );
  const release = { ...revised(await releaseOf(other, 'web', 1), {}), namespace: space.name };
  await held.abandon();
  const record = toRecord(release);
  await space.client
    .apiAs('alice')
    .call('POST', space.path(record, false), { body: record, query: { fieldManager: manager } });
}

describe.concurrent('adoption for a program that embeds Helm 4', () => {
  it("learns the program's name from its first apply, if its records bear Helm's", async () => {
    const space = await adoptedAfter((s) => s.apply([app('app:1', [{ name: 'OLD', value: '1' }])]), app(''));
    await beginAs(space, 'Helm', [app('app:1')]);
    await applyAs(space, 'provider', app('app:1'));
    expect(await containerOf(space)).not.toHaveProperty('env');
    await applyAs(space, 'provider', app('app:2'));
    expect(await containerOf(space)).toMatchObject({ image: 'app:2' });
  });

  it('gives the fields to the program that wrote the record, so that it need not force', async () => {
    const space = await adoptedAfter((s) => s.apply([app('app:1', [{ name: 'OLD', value: '1' }])]), app(''));
    await beginAs(space, 'fleetagent', [app('app:2')]);
    await applyAs(space, 'fleetagent', app('app:2'));
    expect(await containerOf(space)).toMatchObject({ image: 'app:2' });
    expect(await containerOf(space)).not.toHaveProperty('env');
  });

  it('takes nothing away when a program that is not Helm applies one field', async () => {
    const space = await adoptedAfter((s) => s.apply([app('app:1')]), app(''));
    await beginAs(space, 'helm', [app('app:1')]);
    const body = { ...app(''), spec: { replicas: 3 } };
    const query = { fieldManager: 'autoscaler', force: 'true' };
    await space.client
      .apiAs('bob')
      .call('PATCH', space.path(body), { body, query, contentType: 'application/apply-patch+yaml' });
    expect(await containerOf(space)).toMatchObject({ image: 'app:1' });
  });

  it("leaves the program's own fields to it, so that it can still prune them", async () => {
    const version = (data: Record<string, string>) => configMap('settings', data);
    const flags = ['--server-side', '--field-manager=helm-controller'];
    const space = await adoptedAfter((s) => s.apply([version({ a: '1', b: '1' })], ...flags), version({}));
    await beginAs(space, 'helm-controller', [version({ a: '2' })]);
    await applyAs(space, 'helm-controller', version({ a: '2' }));
    expect((await space.get(version({})))!.data).toEqual({ a: '2' });
  });
});
