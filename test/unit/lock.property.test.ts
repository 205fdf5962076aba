import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { scenarios } from './simulation/arbitrary.js';
import { simulate, type Client, type Scenario } from './simulation/scenario.js';

const SEED = Number(process.env.SIMULATION_SEED ?? 1);
/** Multiplies the number of scenarios, for a longer search after a change to the rules. */
const EFFORT = Number(process.env.SIMULATION_EFFORT ?? 1);
const NO_FAULTS = { crash: 0, loss: 0 };

/** Fails with the trace of the smallest scenario that breaks a promise. Gives everything that happened. */
async function explore(arbitrary: fc.Arbitrary<Scenario>, runs: number): Promise<string[]> {
  const seen = new Set<string>();
  const property = fc.asyncProperty(arbitrary, async (scenario) => {
    const referee = await simulate(scenario);
    if (referee.violations.length) throw new Error(referee.trace.join('\n'));
    for (const event of referee.seen) seen.add(event);
  });
  await fc.assert(property, { seed: SEED, numRuns: runs * EFFORT });
  return [...seen].toSorted();
}

describe('the lock', { timeout: 60_000 * EFFORT }, () => {
  it('admits one operation at a time and ends unlocked, while clients race, stall and die', async () => {
    expect(await explore(scenarios(NO_FAULTS), 2500)).toEqual(
      expect.arrayContaining([
        'ReleaseBusy',
        'OperationSuperseded',
        'object write refused',
        'object delete refused',
        'recovery: pod',
        'recovery: ready',
        'wrong guess',
      ]),
    );
  });

  it('does so while replicas die in mid-review and admitted writes are lost', async () => {
    expect(await explore(scenarios({ crash: 0.02, loss: 0.05 }), 1500)).toEqual(
      expect.arrayContaining(['replica crash', 'outage', 'lost', 'ReleaseBusy']),
    );
  });

  it('ends unlocked even if writes go through unreviewed', async () => {
    expect(await explore(scenarios({ crash: 0.05, loss: 0.05 }, true), 500)).toContain('replica crash');
  });

  it('refuses nothing when commands take turns, however far the caches lag', async () => {
    // A failed rollback or uninstall may leave its record open, and then the next command must wait.
    const orderly = (client: Client): Client => ({
      ...client,
      startsAt: 0,
      stalls: false,
      killedAfter: undefined,
      fails: client.fails && client.verb !== 'uninstall' && !(client.verb === 'rollback' && client.hooks),
    });
    const inTurn = scenarios(NO_FAULTS).map((s) => ({ ...s, inTurn: true, clients: s.clients.map(orderly) }));
    const refusals = (await explore(inTurn, 500)).filter((event) => /Busy|Superseded|refused/.test(event));
    expect(refusals).toEqual([]);
  });
});
