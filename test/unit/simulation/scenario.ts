import { operationOf } from '../../../src/helm/record.js';
import { callerOf, type Caller } from '../../../src/lock/caller.js';
import { FENCE_TTL, isEmpty, reconcile } from '../../../src/lock/state.js';
import { ApiServer } from './api-server.js';
import { Clock } from './clock.js';
import { Helm, type Command } from './helm.js';
import { Referee } from './referee.js';
import { Replica, STALE_AFTER, survive, type World } from './replica.js';
import { Store } from './store.js';

export interface Client extends Command {
  startsAt: number;
  /** All `shared` clients use one credential. */
  identity: 'user' | 'pod' | 'shared';
}

export interface Scenario {
  seed: number;
  /** The statuses of the revisions that exist beforehand. */
  history: string[];
  clients: Client[];
  lags: { leases: number; records: number }[];
  faults: World['faults'];
  failOpen: boolean;
  /** Each client starts the moment that the one before it exits. */
  inTurn?: boolean;
}

function callerFor(name: string, identity: Client['identity']): Caller {
  if (identity !== 'pod') return callerOf({ username: identity === 'user' ? name : 'ci' });
  const extra = {
    'authentication.kubernetes.io/pod-name': [name],
    'authentication.kubernetes.io/pod-uid': [name],
  };
  return callerOf({ username: 'system:serviceaccount:ci:runner', extra });
}

/** Runs the clients against each other, lets the release come to rest, and then deploys it once more. */
export async function simulate(scenario: Scenario): Promise<Referee> {
  const clock = new Clock(scenario.seed);
  const store = new Store(clock);
  const lastDeployed = new Date(clock.now).toISOString();
  for (const [index, status] of scenario.history.entries())
    store.put({ revision: index + 1, status, stamps: { lastDeployed, deleted: '' } });
  clock.now += 60_000;
  const referee = new Referee(clock);
  const world = { clock, store, referee, faults: { ...scenario.faults } };
  const replicas = scenario.lags.map((lag) => new Replica(world, lag));
  const api = new ApiServer(world, replicas, scenario.failOpen);

  const launch = async (name: string, client: Client): Promise<void> => {
    const process = { name: `${name}(${client.identity})`, caller: callerFor(name, client.identity) };
    referee.processes.push(process);
    await clock.sleep(client.startsAt);
    await new Helm(world, api, process, client).run();
  };
  const pace = { look: 200 };
  for (const replica of replicas) {
    clock.spawn(async () => {
      for (;;) {
        await clock.sleep(pace.look + clock.upTo(pace.look));
        await survive(replica.look());
      }
    });
  }
  const checkAtRest = (): void => {
    const deployed = store.records.filter((record) => record.status === 'deployed');
    // Aftercare passes over an upgrade that was itself recovered, so it cannot mend two wrong guesses in a row.
    const wrongGuesses = referee.processes.filter((p) => p.stalled && p.displaced).length;
    const promised = !referee.bypassed && !referee.supersedeLost && wrongGuesses < 2;
    if (deployed.length > 1 && promised) referee.violate('two revisions are deployed');
    if (operationOf(store.head?.status)) referee.violate(`the head stays ${store.head?.status}`);
  };

  await clock.run(async () => {
    const running: Promise<void>[] = [];
    for (const [index, client] of scenario.clients.entries()) {
      running.push(launch(`${client.verb}${index}`, client));
      if (scenario.inTurn) await running.at(-1);
    }
    await Promise.all(running);
    world.faults.crash = world.faults.loss = 0;
    pace.look = 1000;
    await clock.sleep(2.5 * STALE_AFTER);
    checkAtRest();

    const before = store.head;
    const installed = store.records.some((record) => record.status === 'deployed');
    const verb = !installed && (!before || before.status === 'uninstalled') ? 'install' : 'upgrade';
    await launch('fresh', { verb, startsAt: 0, identity: 'user' });
    if (store.head?.status !== 'deployed' || store.head.uid === before?.uid)
      referee.violate(`a fresh ${verb} did not deploy`);
    await clock.sleep(STALE_AFTER / 2);
    checkAtRest();
    if (!isEmpty(reconcile(store.lease.lock, store.head, clock.now + FENCE_TTL)))
      referee.violate('the lock never empties');
  });
  return referee;
}
