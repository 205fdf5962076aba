import fc from 'fast-check';
import type { Mishap } from './helm-client.js';
import type { Chart } from './release.js';
import type { Client, Person, Scenario } from './scenario.js';
import { STALE_AFTER, type Faults } from './world.js';

const sometimes = fc.constantFrom(false, false, false, true);
/** Most clients meet on one release. The others share only its hook's name. */
const release = fc.constantFrom('web', 'web', 'web', 'web', 'web', 'web', 'db', 'mail');
const history = fc.constantFrom(['deployed'], [], ['superseded', 'deployed', 'failed'], ['failed']);

const chart: fc.Arbitrary<Chart> = fc.record({
  objects: fc.constantFrom(['a'], ['a', 'b'], ['a', 'c'], ['b', 'c']),
  hooks: fc.constantFrom<Chart['hooks'][]>([], ['pre'], ['post'], ['pre', 'post']),
});

/** Together, one after another, or around the time that a silent run is taken for dead and returns. */
function times(spread: number): fc.Arbitrary<number> {
  const late = fc.integer({ min: STALE_AFTER, max: 1.5 * STALE_AFTER });
  return fc.noBias(fc.oneof(fc.nat(200), fc.nat(spread), fc.nat(spread), late, late));
}

const mishap: fc.Arbitrary<Mishap> = fc.record({
  kind: fc.constantFrom('stall', 'stall', 'kill'),
  before: fc.integer({ min: 2, max: 7 }),
});

function clients(spread: number): fc.Arbitrary<Client> {
  return fc.record({
    verb: fc.constantFrom(
      'upgrade',
      'upgrade',
      'upgrade',
      'rollback',
      'uninstall',
      'uninstall',
      'install',
      'test',
    ),
    release,
    chart,
    identity: fc.constantFrom('ci', 'ci', 'alice', 'pod'),
    startsAt: times(spread),
    renders: fc.oneof(fc.constant(0), fc.nat(200), fc.nat(4000)),
    fails: fc.constantFrom(undefined, undefined, undefined, undefined, 'pre', 'wait', 'post'),
    atomic: fc.boolean(),
    cleanupOnFail: sometimes,
    keepHistory: sometimes,
    historyMax: fc.constantFrom(undefined, undefined, 2, 3),
    wait: fc.boolean(),
    mishap: fc.oneof(fc.constant(undefined), mishap),
  });
}

function people(spread: number): fc.Arbitrary<Person> {
  return fc.record({
    errand: fc.constantFrom(
      'unlock',
      'unlock',
      'delete object',
      'patch object',
      'delete hook',
      'delete record',
    ),
    release,
    startsAt: times(spread),
    identity: fc.constantFrom('ci', 'alice'),
  });
}

const delay = fc.constantFrom(0, 20, 300, 2000, 20_000);
const lag = fc.record({ leases: delay, records: delay });

/**
 * Makes the first client stall in mid-operation and the second begin before it returns, after an unlock or
 * after recovery. Chance alone seldom lines these up.
 */
function withTakeover(scenario: Scenario, unlocks: boolean, before: number, spread: number): Scenario {
  const [first, second, ...others] = scenario.clients as [Client, Client, ...Client[]];
  const changing = (verb: Client['verb']): Client['verb'] =>
    verb === 'test' || verb === 'install' ? 'upgrade' : verb;
  const unlock: Person = { errand: 'unlock', release: 'web', startsAt: 2 * spread, identity: 'admin' };
  const startsAt = unlocks ? unlock.startsAt + (second.startsAt % spread) : STALE_AFTER + 20_000;
  const stall: Mishap = { kind: 'stall', before };
  return {
    ...scenario,
    clients: [
      { ...first, verb: changing(first.verb), release: 'web', startsAt: 0, mishap: stall },
      { ...second, verb: changing(second.verb), release: 'web', startsAt },
      ...others.map((client) => ({ ...client, startsAt: client.startsAt + spread })),
    ],
    people: unlocks ? [unlock, ...scenario.people] : scenario.people,
  };
}

export function scenarios(faults: Partial<Faults> = {}): fc.Arbitrary<Scenario> {
  // Late stores stretch every command, so the commands must start further apart to meet in every phase.
  const spread = faults.late ? 40_000 : 6000;
  const unplanned: fc.Arbitrary<Scenario> = fc.record({
    seed: fc.noShrink(fc.noBias(fc.integer())),
    histories: fc.record({ web: history, db: history, mail: history }),
    chart,
    clients: fc.array(clients(spread), { minLength: 2, maxLength: 6 }),
    people: fc.array(people(spread), { maxLength: 3 }),
    lags: fc.tuple(lag, lag),
    faults: fc.constant({ crash: 0, loss: 0, late: 0, failOpen: false, ...faults }),
  });
  const takeovers = fc
    .tuple(unplanned, fc.constantFrom(true, true, false), fc.integer({ min: 2, max: 7 }))
    .map(([scenario, unlocks, before]) => withTakeover(scenario, unlocks, before, spread));
  return fc.oneof(unplanned, takeovers);
}

/** A failed hook leaves a rollback or uninstall open, and then the next command rightly has to wait. */
function orderly(client: Client): Client {
  const leavesOpen = client.verb === 'uninstall' || (client.verb === 'rollback' && client.fails !== 'wait');
  return { ...client, startsAt: 0, mishap: undefined, fails: leavesOpen ? undefined : client.fails };
}

export function scenariosInTurn(): fc.Arbitrary<Scenario> {
  return fc
    .oneof(scenarios(), scenarios({ late: 0.3 }))
    .map((scenario) => ({ ...scenario, inTurn: true, people: [], clients: scenario.clients.map(orderly) }));
}
