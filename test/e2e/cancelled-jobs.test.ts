import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CLI } from '../harness/client.js';
import { heldUpgrade, hookJob } from '../harness/held.js';
import { claim, INVALID, workload } from '../harness/objects.js';
import { ok, until, vanish } from '../harness/processes.js';
import { CHART, type Space } from '../harness/space.js';
import { adviceIn, Terminal } from '../harness/terminal.js';
import { helmOf, MAJORS } from '../harness/tools.js';
import { client, eventually, expectRecovered, newSpace, QUIET, refused } from './shared.js';

const deployment = workload('Deployment', 'web');
const WAITS = JSON.stringify({ objects: [deployment] });

async function heartbeatOf(space: Space, revision: number): Promise<string | undefined> {
  return (await space.get(space.record('web', revision)))?.metadata.annotations?.['helm-guard.io/heartbeat'];
}

describe.concurrent.each(MAJORS)('a job under run, on Helm %i', (major) => {
  it.each(['upgrade', 'rollback'])(
    'outlives stale-after in its %s, and is recovered when it vanishes',
    async (verb) => {
      const space = await newSpace(major, { 'stale-after': '5s' });
      await ok(space.install('web', verb === 'rollback' ? { objects: [deployment] } : {}));
      const args = verb === 'rollback' ? ['web', '1'] : ['web', CHART, '-f', '-'];
      const job = space.cli(['run', '--no-check', '--', verb, ...args, '--wait'], { input: WAITS });
      // Four beats take twice as long as the silence that would end a bare Helm.
      const beats = new Set();
      await until('four beats', async () => beats.add(await heartbeatOf(space, 2)).size > 4);
      expect(await space.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(refused('ReleaseBusy'));
      await ok(space.label('stale-after-'));
      await vanish(job);
      await expectRecovered(space, 'web', /its heartbeat stopped/);
      expect(await heartbeatOf(space, 2)).toBeUndefined();
    },
  );

  it('is recovered if it vanishes before its first beat, and a bare Helm after it is not', async () => {
    const space = await newSpace(major);
    const job = space.cli(['run', '--no-check', '--', 'install', 'web', CHART, '-f', '-', '--wait'], {
      input: WAITS,
    });
    await until('the record', () => space.get(space.record('web', 1)));
    await vanish(job);
    await expectRecovered(space, 'web', /its heartbeat stopped/);

    await (await heldUpgrade(space, 'web', {}, { objects: [deployment] })).abandon();
    expect((await space.cli(['status', 'web'])).stdout).toMatch(/Recovery +in \d+[sm]/);
  });

  it('gets past the name of a failed first install, but not of a deployed release', async () => {
    const space = await newSpace(major);
    await space.install('web', { objects: [INVALID] });
    const install = () => space.cli(['run', '--', 'install', 'web', CHART]);
    expect(await install()).toMatchObject({ code: 0, stderr: expect.stringContaining('--replace') });
    await space.upgrade('web', { objects: [INVALID] });
    expect(await install()).toMatchObject({ code: 1, stderr: expect.stringMatching(/re-?use a name/) });
  });

  it("adds no --replace where an atomic install would then delete a failed one's claim", async () => {
    const space = await newSpace(major);
    const values = { objects: [claim('data'), INVALID] };
    await space.install('web', values);
    const args = ['run', '--', 'install', 'web', CHART, '-f', '-', space.atomic, '--timeout=2s'];
    expect((await space.cli(args, { input: JSON.stringify(values) })).stderr).toMatch(/re-?use a name/);
    expect(await space.get(claim('data'))).not.toHaveProperty('metadata.deletionTimestamp');
  });

  it('takes its Helm with it when it alone is killed', async () => {
    const space = await newSpace(major);
    const job = space.cli(['run', '--no-check', '--', 'install', 'web', CHART, '-f', '-', '--wait'], {
      input: WAITS,
    });
    await until('the Deployment', () => space.get(deployment));
    job.child.kill('SIGKILL');
    // The command ends when its output is closed, which Helm holds open for as long as it lives.
    expect(await job).toMatchObject({ signal: 'SIGKILL' });
  });

  it('rolls back over a dead operation that nothing will recover', async () => {
    const space = await newSpace(major, { mode: 'off', 'stale-after': '5s' });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    await ok(space.cli(['run', '--', 'rollback', 'web', '1']));
    expect((await space.statuses('web')).at(-1)).toBe('deployed');
  });

  it('stands in for the Helm binary, even under the name helm', async () => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    const folder = dirname(terminal.write('values', 'marker: dropped-in'));
    symlinkSync(join(CLI, '../helm.js'), join(folder, 'stand-in'));
    const first = new Terminal(space).dir;
    const decoy = join(folder, 'decoy');
    mkdirSync(join(decoy, 'helm'), { recursive: true });
    execFileSync('ln', ['-sf', join(folder, 'stand-in'), join(first, 'helm')]);
    const env = {
      PATH: [first, decoy, folder, dirname(process.execPath)].join(delimiter),
      HELM_NAMESPACE: space.name,
    };
    const helm = (...args: string[]) => client.run(join(first, 'helm'), args, { env });
    expect(await ok(helm('version', '--short'))).toBe(
      await ok(client.run(helmOf(major), ['version', '--short'])),
    );

    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    const job = helm('upgrade', 'web', CHART, '-f', join(folder, 'values'), '--reset-values');
    await eventually(() => expect(job.stderr()).toContain('waiting for the upgrade'));
    await upgrade.finish();
    await ok(job);
    expect(await space.marker('web')).toBe('dropped-in');
    expect(await helm('status', 'nothing')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not found'),
    });
  });
});

describe.concurrent.each(MAJORS)('a bare Helm that was killed, on Helm %i', (major) => {
  it('has nothing to wait for once Kubernetes has given its rollout up', async () => {
    const space = await newSpace(major);
    const upgrade = space.install('web', { objects: [deployment] }, { flags: ['--wait'] });
    await until('the Deployment', () => space.get(deployment));
    upgrade.child.kill('SIGKILL');
    const status = async () => (await space.cli(['status', 'web'])).stdout;
    expect(await status()).toMatch(/Waits for +Deployment \S+web\nRecovery +in (29|30)m/);
    const condition = { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' };
    const conditions = [{ ...condition, lastUpdateTime: new Date().toISOString() }];
    await space.patch(deployment, { status: { observedGeneration: 1, conditions } }, '/status');
    expect(await status()).toMatch(/Recovery +in (1\d\ds|2m)/);
    await ok(space.label('stale-after=5s'));
    await expectRecovered(space, 'web', /nothing left to wait for/);
  });

  it('is reported with the name and age of a hook that outlasts stale-after', async () => {
    const space = await newSpace(major, { 'stale-after': '5s' });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    const overdue = new RegExp(
      `hook Job ${space.name}/web-pre-upgrade has been running for ([5-9]|\\d\\d+)s`,
    );
    await eventually(async () => expect((await space.events('HookOverdue'))[0]).toMatch(overdue));
    const { stderr } = await space.helm(['rollback', 'web', '1'], { user: 'bob' });
    expect(stderr).toMatch(/a hook is still running: Job \S+, for ([5-9]|\d\d+)s/);
    const { code, stdout } = await space.cli(['scan', 'web']);
    expect([code, stdout]).toEqual([1, expect.stringMatching(overdue)]);

    await ok(
      new Terminal(space).paste(adviceIn(stdout)[0]!, { env: { KUBECONFIG: client.kubeconfig('admin') } }),
    );
    expect(await space.get(hookJob('web', 'pre-upgrade'))).toBeUndefined();
    await expectRecovered(space, 'web', /silent/);
    expect(await space.upgrade('web')).toMatchObject(QUIET);
  });

  it('is reported as silent before it counts as dead', async () => {
    const space = await newSpace(major, { 'stale-after': '20s' });
    const install = space.install('web', { objects: [deployment] }, { flags: ['--wait'] });
    await until('the Deployment', () => space.get(deployment));
    install.child.kill('SIGKILL');
    await eventually(async () =>
      expect((await space.events('OperationSilent'))[0]).toMatch(
        /no life for 1\ds, and may be waiting for Deployment/,
      ),
    );
  });
});
