import { describe, expect, it } from 'vitest';
import { command } from '../../src/findings/commands.js';
import { heldUpgrade, race } from '../harness/held.js';
import { configMap, workload } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { CHART } from '../harness/space.js';
import { adviceIn, Terminal } from '../harness/terminal.js';
import { MAJORS } from '../harness/tools.js';
import { client, eventually, expectDeployed, newSpace } from './shared.js';

/** Flags without which a command in this terminal reaches nothing. */
function flagsFor(terminal: Terminal, contextFlag = '--context'): string {
  const file = terminal.kubeconfig({ token: client.tokenOf('admin') }, {}, { 'current-context': 'missing' });
  return command('--kubeconfig', file, contextFlag, 'there');
}

describe.concurrent.each(MAJORS)('suggested commands on Helm %i', (major) => {
  it('unlock and then keep the live revision, under the plugin', async () => {
    const space = await newSpace(major, { mode: 'off', 'stale-after': '5s' });
    const terminal = new Terminal(space);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    await ok(space.helm(['rollback', 'web', '1']));
    await upgrade.finish();
    await (await heldUpgrade(space, 'web', {}, { marker: 'never' })).abandon();
    const scan = `helm guard scan ${flagsFor(terminal, '--kube-context')}`;
    const report = await eventually(async () => {
      const { stdout } = await terminal.paste(scan);
      expect(stdout).toContain('stuck');
      return stdout;
    });
    expect(adviceIn(report)).toEqual([
      expect.stringMatching(/^helm guard unlock web /),
      expect.stringMatching(/^helm guard repair web /),
    ]);
    for (const line of adviceIn(report)) await ok(terminal.paste(line));
    expect([await space.statuses('web'), await space.marker('web')]).toEqual([
      ['superseded', 'deployed', 'superseded', 'failed'],
      'held',
    ]);
  });

  it('hold no repair unless the live objects show one revision', async () => {
    const space = await newSpace(major, { mode: 'off' });
    const terminal = new Terminal(space);
    const scan = async () => (await terminal.paste(`helm-guard scan ${flagsFor(terminal)}`)).stdout;
    await race(space);
    await ok(space.kubectl(['set', 'image', 'deployment/app', 'main=hotfix']));
    expect(await scan()).toMatch(
      /closest to revision 2, apart from later changes to Deployment[^]*helm-guard repair/,
    );
    await space.patch(configMap('web-config'), { data: { marker: 'edited' } });
    const report = await scan();
    expect(report).toContain('match none of them');
    expect(adviceIn(report)).toEqual([expect.stringMatching(/^helm history web /)]);
    await ok(terminal.paste(adviceIn(report)[0]!));
  });

  it.each(['check web CHART --', 'run -- install web CHART'])('of %s work in order', async (verb) => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    await space.apply([configMap('plain'), workload('Deployment', 'app', { hostname: 'old' })]);
    const objects = [configMap('plain'), { ...workload('Deployment', 'renamed'), metadata: { name: 'app' } }];
    const values = terminal.write("it's -- values", JSON.stringify({ objects }));
    const line = `helm-guard ${verb.replace('CHART', command(CHART))} ${command('-f', values)} ${flagsFor(terminal, '--kube-context')}`;
    const { code, stdout, stderr } = await terminal.paste(line);
    expect(code).toBe(1);
    for (const advice of adviceIn(stdout + stderr)) await ok(terminal.paste(advice));
    await ok(terminal.paste(line));
  });

  it('keep impersonation, and never show or drop a token', async () => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    await space.apply([configMap('web-config', { marker: 'first' })]);
    const token = client.tokenOf('alice');
    const identity = `--kube-token ${token} --kube-as-user dave --kube-as-group system:masters`;
    const check = `helm-guard check web ${command(CHART)} ${flagsFor(terminal)} -- ${identity}`;
    const { stdout, stderr } = await terminal.paste(check);
    expect(stdout + stderr).not.toContain(token);
    const [adopt = ''] = adviceIn(stdout);
    expect(adopt).toContain('--kube-as-user dave --kube-as-group system:masters');
    expect((await terminal.paste(adopt)).stderr).toContain('HELM_KUBETOKEN');
    expect(await space.ownerOf(configMap('web-config'))).toBeUndefined();
    await ok(terminal.paste(adopt, { env: { HELM_KUBETOKEN: token } }));
    expect(await space.ownerOf(configMap('web-config'))).toBe('web');
  });

  it('force an unlock in the same cluster', async () => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    const flags = flagsFor(terminal);
    const { stdout } = await terminal.paste(`helm-guard unlock web ${flags}`);
    const { stderr } = await terminal.paste(`helm-guard run --max-wait 1s ${flags} -- uninstall web`);
    const [force, same] = [stdout, stderr].map((text) => /is dead: (helm-guard .*)/.exec(text)![1]!);
    expect(same).toBe(force);
    await ok(terminal.paste(force!));
    expect(await space.statuses('web')).toEqual(['deployed', 'failed']);
  });
});

it("the advice to force Helm 4's conflicts keeps the chart and the values", async () => {
  const space = await newSpace(4);
  const terminal = new Terminal(space);
  await ok(space.install('web'));
  await ok(space.kubectl(['patch', 'configmap', 'web-config', '-p', '{"data":{"marker":"edited"}}']));
  terminal.write('values', 'marker: next');
  const check = `helm-guard check web ${command(CHART)} ${flagsFor(terminal)} -- -f values`;
  const advice = adviceIn((await terminal.paste(check)).stdout);
  expect(advice).toEqual([expect.stringContaining('--force-conflicts')]);
  await ok(terminal.paste(advice[0]!));
  await expectDeployed(space, 'next');
});
