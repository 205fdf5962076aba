import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { endJob, Held, heldUpgrade, hookJob } from '../harness/held.js';
import { configMap, INVALID, workload } from '../harness/objects.js';
import { Pod } from '../harness/pods.js';
import { ok, until } from '../harness/processes.js';
import { CHART, type Space, type Values } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { eventually, newSpace, QUIET } from './shared.js';

function deploy(space: Space, values: Values, ...flags: string[]) {
  const args = ['run', '--', 'upgrade', '--install', 'web', CHART, '-f', '-', ...flags];
  return space.cli(args, { input: JSON.stringify(values), user: 'bob' });
}

describe.concurrent.each(MAJORS)('unlock on Helm %i', (major) => {
  it('asks for --force while the holder shows life', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    expect(await space.cli(['unlock', 'web'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('no open operation'),
    });
    await (await heldUpgrade(space)).kill();
    const refusal = await space.cli(['unlock', 'web']);
    expect(refusal).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/by alice.*a hook is still running[^]*--force/),
    });
    expect(JSON.parse(await ok(space.cli(['unlock', 'web', '--force', '-o', 'json'])))).toMatchObject({
      result: 'unlocked',
    });
    expect((await space.history('web'))[1]).toMatchObject({
      status: 'failed',
      description: expect.stringContaining('alice'),
    });
    expect(await space.upgrade('web', {}, { user: 'bob' })).toMatchObject(QUIET);
  });

  it('needs no --force for a dead holder that recover=manual has left', async () => {
    const space = await newSpace(major, { recover: 'manual' });
    const pod = await Pod.start(space, 'job');
    await ok(space.install('web'));
    await (await heldUpgrade(space, 'web', { user: pod.user })).abandon();
    await pod.remove();
    expect(await ok(space.cli(['unlock', 'web']))).toContain('is now failed: its pod is gone');
  });

  it('mends a record whose label alone was changed', async () => {
    const space = await newSpace(major, { mode: 'off' });
    await ok(space.install('web'));
    await (await heldUpgrade(space)).abandon();
    await space.patch(space.record('web', 2), { metadata: { labels: { status: 'failed' } } });
    expect((await space.upgrade('web')).code).toBe(1);
    await ok(space.cli(['unlock', 'web', '--force']));
    expect(await space.upgrade('web')).toMatchObject(QUIET);
    expect(await space.cli(['unlock', 'nothing'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no release'),
    });
  });
});

describe.each(MAJORS)('run on Helm %i', (major) => {
  it('lets ten jobs that start together all succeed', async () => {
    const space = await newSpace(major);
    const results = await Promise.all(
      Array.from({ length: 10 }, (_, n) => deploy(space, { marker: `job${n}` }, '--history-max=0')),
    );
    for (const result of results)
      expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('STATUS: deployed') });
    expect(await space.statuses('web')).toEqual([...Array(9).fill('superseded'), 'deployed']);
  });

  it.concurrent('says whom it waits for, and gives up after --max-wait', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    const impatient = await space.cli(['run', '--max-wait', '1s', '--', 'uninstall', 'web']);
    expect(impatient).toMatchObject({ code: 1, stderr: expect.stringContaining('gave up waiting') });
    const job = deploy(space, { marker: 'patient' });
    await eventually(() => expect(job.stderr()).toContain('waiting for the upgrade of revision 2 by alice'));
    await upgrade.finish();
    await ok(job);
    expect(await space.marker('web')).toBe('patient');
  });

  it.concurrent("passes on Helm's output, exit code and signals", async () => {
    const space = await newSpace(major);
    expect(await space.cli(['run', '--', 'list', '-o', 'json'])).toMatchObject({ code: 0, stdout: '[]\n' });
    expect(await deploy(space, { objects: [INVALID] })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('99999'),
    });
    const job = await Held.at(space, 'web', 'pre-upgrade', deploy(space, { hooks: ['pre-upgrade'] }));
    job.command.child.kill('SIGTERM');
    expect(await job.command).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('has been cancelled'),
    });
    await endJob(space, hookJob('web', 'pre-upgrade'));
    expect(await space.statuses('web')).toEqual(['failed', 'failed']);
  });

  it.concurrent('unlocks at once when its Helm is killed', async () => {
    const space = await newSpace(major);
    const deployment = workload('Deployment', 'web');
    const job = deploy(space, { objects: [deployment] }, '--wait');
    await until('the Deployment', () => space.get(deployment));
    process.kill(Number(execFileSync('pgrep', ['-o', '-P', String(job.child.pid)])), 'SIGKILL');
    expect(await job).toMatchObject({ signal: 'SIGKILL', stderr: expect.stringContaining('is now failed') });
    expect(await space.statuses('web')).toEqual(['failed']);
  });

  it.concurrent('checks first, and does not run Helm into a conflict', async () => {
    const space = await newSpace(major);
    const objects = [configMap('one'), configMap('two')];
    await space.apply(objects);
    expect(await deploy(space, { objects })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/one +unowned[^]*two +unowned[^]*helm-guard adopt/),
    });
    expect(await space.statuses('web')).toEqual([]);
  });
});
