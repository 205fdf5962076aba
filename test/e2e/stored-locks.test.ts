import { describe, expect, it } from 'vitest';
import { GUARD_CHART, HOME } from '../harness/chart.js';
import { CLI } from '../harness/client.js';
import { guardLog, health, type Replica } from '../harness/guard.js';
import { heldAt, heldUpgrade } from '../harness/held.js';
import { ok } from '../harness/processes.js';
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

async function reviewsOf(replica: Replica): Promise<number> {
  const { text } = await health(replica, 'metrics');
  return Number(/reviews_total\{webhook="validate",decision="allowed"\} (\d+)/.exec(text)?.[1] ?? 0);
}

describe('a rolling upgrade from 0.1.0', () => {
  const own = ownPlane({ released: true, replicas: 1 });

  it(
    'keeps open operations and fences, whichever replica wrote or reads them',
    { timeout: 240_000 },
    async () => {
      const { guard } = own;
      const prepare = () =>
        Promise.all(MAJORS.map(async (major) => fencedAndOpen(await newSpace(major, own))));
      const [readByBoth, readByNew] = [await prepare(), await prepare()];

      const [old] = guard.replicas as [Replica];
      Object.assign(guard, { chart: GUARD_CHART, program: [process.execPath, CLI] });
      await guard.install();
      const fresh = await guard.add();
      // Both replicas follow every lock. Each step below sends the reviews to one of them, or to both.
      await guard.route([fresh]);
      const readByOld = await prepare();
      await guard.route([old]);
      await Promise.all(readByOld.map(expectBothHold));

      await guard.route([old, fresh]);
      const before = await Promise.all([old, fresh].map(reviewsOf));
      await Promise.all([...readByBoth, ...(await prepare())].map(expectBothHold));
      const after = await Promise.all([old, fresh].map(reviewsOf));
      expect(after.map((count, index) => count > before[index]!)).toEqual([true, true]);

      await guard.remove(old, 'SIGTERM');
      await Promise.all(readByNew.map(expectBothHold));
      expect(guardLog(own.plane.client)).not.toMatch(/"stack"|GuardUnavailable/);
    },
  );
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
