import { describe, expect, it } from 'vitest';
import { heldAt, heldUpgrade, race } from '../harness/held.js';
import {
  claim,
  clusterRole,
  configMap,
  INVALID,
  widget,
  widgetDefinition,
  workload,
} from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { releaseOf, toRecord } from '../harness/records.js';
import type { Space } from '../harness/space.js';
import { memberOf } from '../harness/tenant.js';
import { adviceIn, onTerminal, Terminal } from '../harness/terminal.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, expectDeployed, newSpace, QUIET, unlock } from './shared.js';

const ADMIN = { env: { KUBECONFIG: client.kubeconfig('admin') } };
const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };

/** Expects scan to find this problem, runs its advice, and expects it to find nothing then. */
async function expectMended(space: Space, problem: RegExp, ...release: string[]): Promise<void> {
  const { code, stdout } = await space.cli(['scan', ...release]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(problem)]);
  for (const line of adviceIn(stdout)) await ok(new Terminal(space).paste(line, ADMIN));
  expect(await space.cli(['scan', ...release])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Nothing found'),
  });
}

describe.concurrent.each(MAJORS)('repair on Helm %i', (major) => {
  it.each([
    ['an earlier one is live', 'held', ['superseded', 'superseded', 'superseded', 'deployed']],
    ['they are alike', 'first', ['superseded', 'superseded', 'deployed']],
  ])('mends several deployed revisions where %s, and touches no object', async (_, marker, statuses) => {
    const space = await newSpace(major, { mode: 'off' });
    await race(space, marker);
    await space.startGuarding();
    const objects = () =>
      Promise.all([workload('Deployment', 'app'), configMap('web-config')].map((ref) => space.get(ref)));
    const before = await objects();
    expect(await space.cli(['repair', 'web', '--dry-run'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('superseded'),
    });
    expect(await space.statuses('web')).toEqual(['superseded', 'deployed', 'deployed']);

    await expectMended(space, /several-deployed/);
    expect([await space.statuses('web'), await objects()]).toEqual([statuses, before]);
    expect(JSON.parse(await ok(space.helm(['list', '-o', 'json'])))).toMatchObject([
      { revision: String(statuses.length) },
    ]);
    expect(await ok(space.helm(['get', 'manifest', 'web']))).toContain(marker);
    expect(await space.upgrade('web', { marker: 'next' })).toMatchObject(QUIET);
    await expectDeployed(space, 'next');
  });

  it('removes what an interrupted revision left only when told to, and never a claim or a kept object', async () => {
    const space = await newSpace(major);
    const [stray, ...safe] = [configMap('stray'), claim('data'), configMap('kept', {}, KEEP)];
    await ok(space.install('web'));
    const values = { objects: [stray, ...safe], hooks: ['post-upgrade'] };
    await (await heldAt(space, 'post-upgrade', (use) => space.upgrade('web', values, use))).abandon();
    await unlock(space, 2);
    // Until a later revision has deployed, the workloads may be using these objects.
    expect(await ok(space.cli(['repair', 'web', '--yes']))).toContain('Nothing to repair');
    await ok(space.upgrade('web', {}, { user: 'bob' }));

    expect((await space.cli(['scan', 'web'])).stdout).toMatch(
      /leftover +ConfigMap \S+stray was left behind by revision 2/,
    );
    const offer = await space.cli(['repair', 'web']);
    expect(offer).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/delete +ConfigMap \S+stray[^]*--yes/),
    });
    const answer = (input: string) =>
      new Terminal(space).paste(onTerminal(`helm-guard repair web -n ${space.name}`), { ...ADMIN, input });
    expect((await answer('n\n')).stdout).toContain('Delete 1 object(s)?');
    expect(await space.get(stray)).toBeDefined();
    await ok(answer('y\n'));
    expect((await Promise.all([stray, ...safe].map((ref) => space.get(ref)))).map(Boolean)).toEqual([
      false,
      true,
      true,
    ]);
  });

  it('leaves a leftover that a live object still names', async () => {
    const space = await newSpace(major);
    const [app, extra] = [workload('Deployment', 'app'), configMap('extra')];
    await ok(space.install('web', { objects: [app] }));
    await space.upgrade('web', { objects: [app, extra, INVALID] });
    await ok(space.upgrade('web', { objects: [app] }));
    await space.patch(app, {
      spec: { template: { spec: { volumes: [{ name: 'v', configMap: { name: 'extra' } }] } } },
    });
    expect(await ok(space.cli(['repair', 'web', '--yes']))).toMatch(
      /leave +ConfigMap \S+extra.*Deployment \S+app names it/,
    );
    expect(await space.get(extra)).toBeDefined();
  });

  it('does nothing while an operation shows life', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    expect(await space.cli(['repair', 'web', '--yes'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('busy'),
    });
    expect(await upgrade.finish()).toMatchObject(QUIET);
  });
});

describe.concurrent.each(MAJORS)('scan as a gate, on Helm %i', (major) => {
  it("passes for a namespace's administrator, whatever was kept on purpose or ails another release", async () => {
    const space = await newSpace(major);
    const user = await memberOf(space, 'admin');
    await ok(space.install('web', { objects: [configMap('kept', {}, KEEP), workload('Deployment', 'app')] }));
    await ok(space.upgrade('web', { objects: [workload('Deployment', 'app'), clusterRole(space.name)] }));
    expect(await space.cli(['scan'], { user })).toMatchObject({ code: 0, stderr: '' });
    await ok(space.install('gone'));
    await space.remove(space.record('gone', 1));
    expect(await space.cli(['scan', 'web'], { user })).toMatchObject({ code: 0, stderr: '' });
    await expectMended(space, /gone +orphan/);
  });

  it('finds a listed object that is missing', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await space.remove(configMap('web-config'));
    await expectMended(space, /missing +ConfigMap \S+web-config/, 'web');
    expect(await space.marker('web')).toBe('first');
  });

  it('finds an object that two releases list', async () => {
    const space = await newSpace(major);
    const shared = configMap('shared');
    await ok(space.install('old', { objects: [shared] }));
    await space.patch(shared, { metadata: { annotations: { 'meta.helm.sh/release-name': 'new' } } });
    await ok(space.install('new', { objects: [shared] }));
    await expectMended(space, /old +contested/, 'old');
    expect(await space.helm(['uninstall', 'old', '--wait'])).toMatchObject(QUIET);
    expect(await space.ownerOf(shared)).toBe('new');
  });

  it('finds a version and a kind that are no longer served, after which Helm can upgrade again', async () => {
    const space = await newSpace(major);
    const group = `${space.name}.example.com`;
    const budget = {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'pdb' },
      spec: { minAvailable: 1 },
    };
    await space.apply([widgetDefinition(group)]);
    await eventually(() =>
      ok(space.install('web', { objects: [budget, widget(group, 'one')] }, { flags: ['--replace'] })),
    );
    const release = await releaseOf(space, 'web', 1);
    const { data } = toRecord({
      ...release,
      manifest: release.manifest.replace('policy/v1', 'policy/v1beta1'),
    });
    await space.patch(space.record('web', 1), { data });
    await ok(space.kubectl(['delete', 'crd', `widgets.${group}`]));
    await eventually(async () =>
      expect((await space.cli(['scan', 'web'])).stdout).toContain('served no more'),
    );
    expect((await space.upgrade('web', { objects: [budget] })).code).toBe(1);

    await expectMended(space, /unserved +PodDisruptionBudget .* only as policy\/v1/, 'web');
    expect(await space.upgrade('web', { objects: [budget] })).toMatchObject(QUIET);
  });
});
