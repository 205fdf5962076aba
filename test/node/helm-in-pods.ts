import { describe, expect, it } from 'vitest';
import { eventually, expectDeployed, expectRecovered, QUIET, refused } from '../harness/expectations.js';
import { ok } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { MAJORS, type Major } from '../harness/tools.js';
import {
  container,
  crash,
  deployment,
  exec,
  finishMigration,
  MIGRATION,
  running,
  SERVES,
  startCi,
  upgradeScript,
} from './workloads.js';

const CRASHED = /(CrashLoopBackOff|Error) +[1-9]/;
const NEVER_READY = { readinessProbe: { exec: { command: ['false'] } } };

/** Recovery as real pods show it. These are part of node.test.ts, whose node they share. */
export function describeHelmInPods(
  newSpace: (major: Major, policy?: Record<string, string>) => Promise<Space>,
): void {
  describe.concurrent.each(MAJORS)('with Helm %i', (major) => {
    // It never gets ready, so `--wait` keeps the upgrade open, and no hook runs that recovery would wait for.
    const waiting = { marker: 'killed', objects: [deployment(SERVES, NEVER_READY)] };
    const pending = (space: Space) =>
      eventually(async () => expect(await space.marker('web')).toBe('killed'));

    it('recovers a release whose Helm was killed with its pod', async () => {
      const space = await newSpace(major);
      await ok(space.install('web'));
      const ci = await startCi(space, {
        containers: [container('main', upgradeScript(space, waiting, '--wait'))],
      });
      await pending(space);
      expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
        refused('ReleaseBusy'),
      );
      await space.remove(ci);
      await expectRecovered(space, 'web', /pod/);
      expect(await space.upgrade('web', { marker: 'next' }, { user: 'bob' })).toMatchObject(QUIET);
    });

    async function upgradeBesideSidecar(policy = {}): Promise<Space> {
      const space = await newSpace(major, policy);
      await ok(space.install('web'));
      const once = `[ -e /shared/ran ] && ${SERVES}; touch /shared/ran; ${upgradeScript(space, waiting, '--wait')}`;
      await startCi(space, {
        restartPolicy: 'Always',
        volumes: [{ name: 'shared', emptyDir: {} }],
        initContainers: [{ ...container('sidecar', `${SERVES}; exit 1`), restartPolicy: 'Always' }],
        containers: [
          { ...container('main', once), volumeMounts: [{ name: 'shared', mountPath: '/shared' }] },
        ],
      });
      await pending(space);
      return space;
    }

    it("does not take a sidecar's restart for Helm's, and recovers at once when both have restarted", async () => {
      const space = await upgradeBesideSidecar();
      await crash(space, 'sidecar', 'sleep');
      expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
        refused('ReleaseBusy'),
      );
      await crash(space, 'main', `helm${major}`);
      await expectRecovered(space, 'web', /container/);
      await exec(space, 'ci', upgradeScript(space, { marker: 'next' }));
      await expectDeployed(space, 'next');
    });

    it("recovers by silence after the restart of Helm's container, since the sidecar could be running Helm", async () => {
      const space = await upgradeBesideSidecar({ 'stale-after': '15s' });
      await crash(space, 'main', `helm${major}`);
      await expectRecovered(space, 'web', /it was silent/);
      expect(await exec(space, 'ci', upgradeScript(space, { marker: 'next' }))).toContain(
        'has been upgraded',
      );
      await expectDeployed(space, 'next');
    });

    it('waits for the migration of a dead upgrade, and recovers when that has finished', async () => {
      const space = await newSpace(major);
      await ok(space.install('web'));
      const ci = await startCi(space, {
        containers: [container('main', upgradeScript(space, { objects: [MIGRATION] }))],
      });
      await running(space, 'job/migrate');
      await space.remove(ci);
      expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
        refused('ReleaseBusy'),
      );
      expect((await space.cli(['status', 'web'])).stdout).toContain('migrate');
      await finishMigration(space);
      await expectRecovered(space, 'web', /pod/);
      expect(await space.upgrade('web', { marker: 'next' }, { user: 'bob' })).toMatchObject(QUIET);
    });

    it('lets a crash-looping rollout roll back, and takes its restarts for no sign of life', async () => {
      const space = await newSpace(major, { 'stale-after': '30s' });
      await ok(space.install('web', { objects: [deployment(SERVES)] }, { flags: ['--wait'] }));
      // Without a probe it would be ready for a moment after each start, and Helm might see that.
      const crashing = { marker: 'killed', objects: [deployment('exit 1', NEVER_READY)] };
      const failed = await space.upgrade('web', crashing, { flags: [space.atomic, '--timeout=12s'] });
      expect(failed).toMatchObject({ ...QUIET, code: 1 });
      await expectDeployed(space, 'first');
      await eventually(async () => expect(await ok(space.kubectl(['get', 'pods']))).not.toMatch(CRASHED));

      const upgrade = space.upgrade('web', crashing, { user: 'alice', flags: ['--wait'] });
      await eventually(async () => expect(await ok(space.kubectl(['get', 'pods']))).toMatch(CRASHED));
      upgrade.child.kill('SIGKILL');
      await expectRecovered(space, 'web', /by alice did not finish; it was silent/);
      expect(await ok(space.kubectl(['get', 'pods']))).toMatch(CRASHED);
      expect(await space.helm(['rollback', 'web', '1', '--wait'])).toMatchObject(QUIET);
    });
  });
}
