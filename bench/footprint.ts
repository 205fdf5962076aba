import pLimit from 'p-limit';
import { pathOf } from '../src/kube/paths.js';
import { ControlPlane } from '../test/harness/control-plane.js';
import type { Guard } from '../test/harness/guard.js';
import { ok } from '../test/harness/processes.js';
import { Relay } from '../test/harness/relay.js';
import { Space } from '../test/harness/space.js';
import { MAJORS } from '../test/harness/tools.js';
import { writeChart } from './inputs.js';
import { cpuOf, inTurn, row, table, timed } from './measure.js';

/** The guard's port accepts connections and answers nothing, as when the network plugin is broken. */
export async function benchOutage(guard: Guard): Promise<void> {
  const { client } = guard;
  const releases = [];
  for (const count of [10, 50, 200]) {
    for (const major of MAJORS) {
      const [space, chart] = [
        await Space.create(client, major, { adopt: 'unowned' }),
        writeChart(client.dir, count),
      ];
      const upgrade = (version: number) => () =>
        ok(space.helm(['upgrade', '--install', 'app', chart, `--set=version=${version}`]));
      await upgrade(1)();
      releases.push({ count, major, upgrade, usual: await timed(upgrade(2)) });
    }
  }
  await guard.removeAll();
  const hole = await Relay.start([], guard.port);
  hole.stall(true);
  table("An upgrade while the guard's packets are lost, in s", 'Objects', 'Helm', 'Usual', 'Outage', 'Added');
  for (const { count, major, upgrade, usual } of releases) {
    const time = await timed(upgrade(3));
    row(count, major, usual / 1000, time / 1000, (time - usual) / 1000);
  }
  hole.stop();
}

type Work = (space: Space, name: string) => Promise<unknown>;

/** It has the labels and the owner that the Pod of a chart's Deployment has. */
function podOf(name: string) {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm', 'pod-template-hash': '5d8f7c9b6' };
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'a', controller: true },
  ];
  const spec = { containers: [{ name: 'main', image: 'app:1' }] };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels, ownerReferences }, spec };
}

function leaseOf(name: string) {
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name } };
}

let serial = 0;

const WORK: Record<string, Work> = {
  'Lease updates': (space, name) => space.patch(leaseOf(name), { spec: { leaseTransitions: ++serial } }),
  'Pod status': (space, name) =>
    space.patch(podOf(name), { status: { message: String(++serial) } }, '/status'),
  "Controllers' Pods": async (space, name) => {
    await space.create(podOf(`${name}-brief`));
    await space.remove(podOf(`${name}-brief`));
  },
  Events: (space, name) => {
    const involvedObject = { kind: 'Pod', namespace: space.name, name };
    const body = { metadata: { generateName: 'event-' }, involvedObject, reason: 'Pulled' };
    return space.client.api.call('POST', pathOf('v1', 'events', space.name), { body });
  },
};

/** The API server's CPU time for work that has nothing to do with Helm. */
export async function benchBystanders(_guard: Guard, guarded: ControlPlane): Promise<void> {
  const plain = await ControlPlane.start({ controllers: false });
  const names = Array.from({ length: 200 }, (_, n) => `work-${n}`);
  const sides = [];
  for (const plane of [plain, guarded]) {
    const space = await Space.create(plane.client, 4);
    await space.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } });
    for (const name of names) await Promise.all([space.create(podOf(name)), space.create(leaseOf(name))]);
    sides.push({ plane, space });
  }
  table("The API server's CPU for work that is not Helm's, in ms each", 'Work', 'Plain', 'Guarded', 'Ratio');
  for (const [title, work] of Object.entries(WORK)) {
    const spent = new Map(sides.map((side) => [side, 0]));
    const [warmUp, rounds] = [5, 60];
    for (let round = -warmUp; round < rounds; round++) {
      for (const side of inTurn(sides, round)) {
        const before = cpuOf(side.plane.apiServerPid);
        await pLimit(4).map(names, (name) => work(side.space, name));
        if (round >= 0) spent.set(side, spent.get(side)! + cpuOf(side.plane.apiServerPid) - before);
      }
    }
    const [without, withGuard] = [...spent.values()].map((cpu) => cpu / (rounds * names.length));
    row(title, without!, withGuard!, (withGuard! / without!).toFixed(2));
  }
  await plain.stop();
}
