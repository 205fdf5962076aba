import fc from 'fast-check';
import type { Client, Scenario } from './scenario.js';

const sometimes = fc.constantFrom(false, false, false, true);

const client: fc.Arbitrary<Client> = fc.record({
  verb: fc.constantFrom('upgrade', 'rollback', 'uninstall', 'install', 'upgrade'),
  identity: fc.constantFrom('user', 'pod', 'shared'),
  // Together, one after another, or around the time that a silent holder is taken for dead.
  startsAt: fc.oneof(fc.nat(100), fc.nat(3000), fc.integer({ min: 10_000, max: 17_000 })),
  renders: fc.oneof(fc.constant(0), fc.nat(200), fc.nat(4000)),
  fails: sometimes,
  atomic: fc.boolean(),
  hooks: fc.boolean(),
  keepHistory: sometimes,
  stalls: sometimes,
  killedAfter: fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, fc.integer({ min: 1, max: 8 })),
});

const delay = fc.constantFrom(0, 20, 300, 2000);
const lag = fc.record({ leases: delay, records: delay });

export function scenarios(faults: Scenario['faults'], failOpen = false): fc.Arbitrary<Scenario> {
  return fc.record({
    seed: fc.noShrink(fc.integer()),
    history: fc.constantFrom(['deployed'], [], ['superseded', 'deployed', 'failed'], ['failed']),
    clients: fc.array(client, { minLength: 2, maxLength: 5 }),
    lags: fc.tuple(lag, lag),
    faults: fc.constant(faults),
    failOpen: fc.constant(failOpen),
  });
}
