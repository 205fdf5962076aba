import { describe, expect, it } from 'vitest';
import { GUARD_CHART, HOME } from '../harness/chart.js';
import { CLI } from '../harness/client.js';
import { Guard, guardLog, type Replica } from '../harness/guard.js';
import { heldAt, heldUpgrade } from '../harness/held.js';
import { freePort, ok } from '../harness/processes.js';
import { Space } from '../harness/space.js';
import { MAJORS, type Major } from '../harness/tools.js';
import { ownPlane } from './own-plane.js';
import { eventually, expectDeployed, QUIET, refused, unlock } from './shared.js';

const LOCK = 'helm-guard.io/lock';
const newSpace = (major: Major, own: ReturnType<typeof ownPlane>) => Space.create(own.plane.client, major);

/** alice's upgrade is frozen and fenced, and bob's is open. */
async function fencedAndOpen(space: Space) {
  await ok(space.install('web'));
  const late = await heldUpgrade(space);
  await late.freeze();
  await unlock(space, 2);
  const values = { marker: 'open', hooks: ['post-upgrade'] };
  const open = await heldAt(space, 'post-upgrade', (use) => space.upgrade('web', values, use), {
    user: 'bob',
  });
  return { space, late, open };
}

async function expectBothHold({
  space,
  late,
  open,
}: Awaited<ReturnType<typeof fencedAndOpen>>): Promise<void> {
  for (const args of [
    ['rollback', 'web', '1'],
    ['uninstall', 'web'],
  ]) {
    const result = await space.helm(args, { user: 'carol' });
    expect(result).toMatchObject(refused('ReleaseBusy'));
    expect(result.stderr).toContain('upgrade of revision 3 by bob');
  }
  expect(await late.thaw()).toMatchObject(refused('OperationSuperseded'));
  expect(await open.finish()).toMatchObject(QUIET);
  await expectDeployed(space, 'open');
}

describe.each(MAJORS)('an installation of 0.1.0, on Helm %i', (major) => {
  const own = ownPlane({ released: true, replicas: 1, major });
  const helm = (...args: string[]) => ok(own.plane.client.helm(major, [...args, '-n', HOME]));

  async function replaceReplica(program: string[]): Promise<void> {
    const [old] = own.guard.replicas as [Replica];
    own.guard.program = program;
    await own.guard.add();
    await own.guard.remove(old, 'SIGTERM');
    await own.guard.inEffect();
  }

  it(
    'is upgraded and rolled back by one command each, and keeps its locks',
    { timeout: 180_000 },
    async () => {
      const released = own.guard.program;
      const writtenByOld = await fencedAndOpen(await newSpace(major, own));
      // This keeps the old chart's defaults too, which is the hardest case.
      await helm('upgrade', 'helm-guard', GUARD_CHART, '--reuse-values');
      await replaceReplica([process.execPath, CLI]);
      await expectBothHold(writtenByOld);
      const mayPatchNodes = own.plane.client.kubectl(['auth', 'can-i', 'patch', 'nodes'], { user: 'guard' });
      expect((await mayPatchNodes).stdout).toBe('no\n');

      const writtenByNew = await fencedAndOpen(await newSpace(major, own));
      await own.guard.removeAll();
      await helm('rollback', 'helm-guard', '1');
      own.guard.program = released;
      await own.guard.scale(1);
      await expectBothHold(writtenByNew);
      expect(guardLog(own.plane.client)).not.toMatch(/"stack"|GuardUnavailable/);
    },
  );

  it.each([
    ['the same URL', () => own.guard.port],
    ['another URL', freePort],
  ])('is upgraded twice before a new replica starts at %s', async (_, portOf) => {
    await own.guard.removeAll();
    await helm('uninstall', 'helm-guard');
    await own.guard.install({}, major);
    const { client } = own.plane;
    client.addUser('guard', await client.token(HOME, 'helm-guard'));
    const port = await portOf();
    const next = port === own.guard.port ? own.guard : new Guard(client, port);
    next.program = [process.execPath, CLI];
    const upgrade = () =>
      helm('upgrade', 'helm-guard', GUARD_CHART, `--set=webhook.url=https://127.0.0.1:${port}`);
    await upgrade().then(upgrade);
    await next.scale(1);
    expect(await client.cli(major, ['doctor'])).toMatchObject({ code: 0 });
    await next.removeAll();
  });
});

describe('a Lease that was damaged by hand', () => {
  const own = ownPlane({ direct: true });

  async function damage(space: Space, change: (json: string) => string): Promise<void> {
    const { metadata } = (await own.plane.client.leases()).find((lease) =>
      lease.metadata.annotations![LOCK]!.includes(space.name),
    )!;
    const annotation = `${LOCK}=${change(metadata.annotations![LOCK]!)}`;
    await ok(
      own.plane.client.kubectl(['annotate', '--overwrite', '-n', HOME, 'lease', metadata.name!, annotation]),
    );
  }

  it.each([
    ['null fences', (json: string) => JSON.stringify({ ...JSON.parse(json), fences: null })],
    ['no JSON', () => '{'],
  ])('with %s harms no other release, and its own is still locked and recovered', async (_, change) => {
    const [space, other] = [await newSpace(3, own), await newSpace(4, own)];
    await ok(space.install('web'));
    const upgrade = await heldUpgrade(space);
    await damage(space, change);

    const install = await heldAt(other, 'pre-install', (use) =>
      other.install('web', { hooks: ['pre-install'] }, use),
    );
    expect(await install.finish()).toMatchObject(QUIET);
    expect(await space.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(refused('ReleaseBusy'));
    await upgrade.kill();
    await damage(space, change);
    await unlock(space, 2);
    expect(await space.upgrade('web', { marker: 'next' }, { user: 'carol' })).toMatchObject(QUIET);
    await eventually(async () => expect(await other.locks()).toEqual([]));
    expect(guardLog(own.plane.client)).not.toMatch(/"level":"error"|GuardUnavailable/);
  });
});
