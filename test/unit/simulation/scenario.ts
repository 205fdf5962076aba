import type { Actor } from './actors.js';
import { ApiServer } from './api-server.js';
import { inVirtualTime, sleep } from './clock.js';
import { GuardPod } from './guard-pod.js';
import { HelmClient, Killed, type Mishap } from './helm-client.js';
import { Helm, type Command } from './helm.js';
import type { Lag } from './kube.js';
import { kubectl, type Errand } from './kubectl.js';
import { endRunner, RUNNERS, startRunner } from './kubelet.js';
import { Referee } from './referee.js';
import { historyOf, ownedObject, render, stamp, toRecord, type Chart } from './release.js';
import { HOME, NAMESPACE, Store, type Resource } from './store.js';
import { Trace } from './trace.js';
import { STALE_AFTER, type Faults, type World } from './world.js';

export interface Client extends Command {
  startsAt: number;
  /** Clients with one name share a credential, except that each `pod` has its own. */
  identity: string;
  mishap?: Mishap;
}

export interface Person {
  errand: Errand;
  release: string;
  startsAt: number;
  identity: string;
}

export interface Scenario {
  seed: number;
  /** For each release, the statuses of the revisions that exist beforehand. */
  histories: Record<string, readonly string[]>;
  /** The chart of those revisions. */
  chart: Chart;
  clients: Client[];
  people: Person[];
  lags: Lag[];
  faults: Faults;
  /** Each client starts the moment that the one before it exits. */
  inTurn?: boolean;
}

const HOUR = 3_600_000;

function populate(store: Store, { histories, chart }: Scenario): void {
  const labels = { 'helm-guard.io/stale-after': `${STALE_AFTER / 1000}s` };
  store.put('namespaces', { metadata: { name: NAMESPACE, labels } }, 'admin');
  for (const name of [HOME, RUNNERS]) store.put('namespaces', { metadata: { name } }, 'admin');
  const settings = { metadata: { name: 'helm-guard', namespace: HOME }, data: { 'settings.json': '{}' } };
  store.put('configmaps', settings, 'admin');
  for (const [name, statuses] of Object.entries(histories)) {
    const firstDeployed = stamp();
    for (const [index, status] of statuses.entries()) {
      const times = { firstDeployed, lastDeployed: stamp(), deleted: '' };
      const revision = index + 1;
      const release = {
        name,
        revision,
        status,
        description: '',
        ...times,
        ...render(name, chart, `v${revision}`),
      };
      store.put('secrets', toRecord(release, 'createdAt'), 'helm');
      for (const object of release.objects) store.put('configmaps', ownedObject(release, object), 'helm');
    }
  }
}

function identify(username: string, pod?: Resource): Pick<Actor, 'credential' | 'user'> {
  const groups = ['system:authenticated'];
  if (!pod) return { credential: username, user: { username, groups } };
  const { name, uid = '' } = pod.metadata;
  const extra = {
    'authentication.kubernetes.io/pod-name': [name],
    'authentication.kubernetes.io/pod-uid': [uid],
  };
  return { credential: uid, user: { username: `system:serviceaccount:${RUNNERS}:runner`, groups, extra } };
}

async function runHelm(world: World, api: ApiServer, label: string, client: Client): Promise<void> {
  const { verb, release, identity } = client;
  await sleep(client.startsAt);
  const pod = identity === 'pod' ? startRunner(world.store, label) : undefined;
  const tool = verb === 'test' ? 'helm test' : 'helm';
  const actor: Actor = { name: `${label}(${identity})`, tool, release, ...identify(identity, pod) };
  world.trace.note(`helm ${verb}`, `${actor.name} starts on ${release}`);
  try {
    await new Helm(new HelmClient(world, api, actor, client.mishap), client, label).run();
  } catch (error) {
    if (!(error instanceof Killed)) throw error;
  }
  actor.exited = true;
  world.trace.log(`${actor.name} exits`);
  if (pod) void endRunner(world.store, pod);
}

async function runPerson(world: World, api: ApiServer, label: string, person: Person): Promise<void> {
  const { errand, release, identity } = person;
  await sleep(person.startsAt);
  await kubectl(
    world,
    api,
    { name: `${label}(${identity})`, tool: 'kubectl', release, ...identify(identity) },
    errand,
  );
}

async function runClients(
  world: World,
  api: ApiServer,
  { clients, people, inTurn }: Scenario,
): Promise<void> {
  const running = people.map((person, index) => runPerson(world, api, `kubectl${index}`, person));
  for (const [index, client] of clients.entries()) {
    running.push(runHelm(world, api, `${client.verb}${index}`, client));
    if (inTurn) await running.at(-1);
  }
  await Promise.all(running);
}

/** Waits for long enough that a dead run must have been recovered. */
async function comeToRest({ store, referee }: World, releases: string[]): Promise<void> {
  // A hook may outlive the run that created it, and recovery waits for it.
  while (store.list('jobs').some((job) => !job.status)) await sleep(10_000);
  await sleep(2 * STALE_AFTER);
  for (const release of releases) referee.atRest(release);
}

/** Runs the clients against each other, lets the releases come to rest, and then deploys each once more. */
export async function simulate(scenario: Scenario): Promise<Trace> {
  const [store, trace] = [new Store(), new Trace()];
  const referee = new Referee(store, trace, scenario.inTurn ?? false);
  const world: World = { store, trace, referee, faults: { ...scenario.faults } };
  const pods = scenario.lags.map((lag) => new GuardPod(world, lag));
  const api = new ApiServer(world, pods);
  const releases = [...new Set(scenario.clients.map(({ release }) => release))];

  await inVirtualTime(scenario.seed, async () => {
    populate(store, scenario);
    await Promise.all([...pods.map((pod) => pod.start()), sleep(60_000)]);
    await runClients(world, api, scenario);
    Object.assign(world.faults, { crash: 0, loss: 0, late: 0 });
    await comeToRest(world, releases);

    for (const release of releases) {
      const label = `fresh-${release}`;
      const chart = { ...scenario.chart, hooks: [] };
      await runHelm(world, api, label, {
        verb: 'upgrade',
        release,
        chart,
        startsAt: 0,
        identity: 'newcomer',
      });
      const head = historyOf(store, release).at(-1);
      if (head?.status !== 'deployed' || head.value !== label) trace.violate('a fresh deploy fails', release);
    }
    // A release that is stuck keeps the guard polling, and a day of that would only slow the report.
    if (!trace.violations.length) {
      await sleep(25 * HOUR);
      for (const release of releases) referee.atRest(release);
      for (const { metadata } of store.list('leases')) trace.violate('a Lease is left', metadata.name);
    }
    for (const pod of pods) pod.stop();
  });
  return trace;
}
