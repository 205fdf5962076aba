import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { scenarios, scenariosInTurn } from './simulation/arbitrary.js';
import { simulate, type Scenario } from './simulation/scenario.js';

const SEED = Number(process.env.SIMULATION_SEED ?? 1);
/** Multiplies the number of scenarios, for a longer search after a change to the rules. */
const EFFORT = Number(process.env.SIMULATION_EFFORT ?? 1);
/** Shrinking must end well before the test's timeout, or the trace would never be printed. */
const MAX_SHRINKS = 100;

/** Fails with the trace of a small scenario that breaks a promise. Gives everything that happened. */
async function explore(arbitrary: fc.Arbitrary<Scenario>, runs: number): Promise<string[]> {
  const seen = new Set<string>();
  let failed = false;
  let shrinks = 0;
  const property = fc.asyncProperty(arbitrary, async (scenario) => {
    if (failed && ++shrinks > MAX_SHRINKS) return;
    const trace = await simulate(scenario);
    failed ||= trace.violations.length > 0;
    if (trace.violations.length) throw new Error([trace.violations[0], ...trace.lines].join('\n'));
    for (const event of trace.seen) seen.add(event);
  });
  await fc.assert(property, { seed: SEED, numRuns: Math.ceil(runs * EFFORT) });
  return [...seen].toSorted();
}

describe('the lock', { timeout: 120_000 * Math.max(EFFORT, 1) }, () => {
  it('admits one operation at a time and ends unlocked, while clients race, stall and die', async () => {
    expect(await explore(scenarios(), 150)).toEqual(
      expect.arrayContaining([
        'ReleaseBusy',
        'OperationSuperseded',
        'recovery',
        'wrong guess',
        'overtaken',
        'overtaken under one credential',
        'late record write refused',
        'late object write refused',
        'late hook write refused',
        'helm test',
        'unlock',
        'delete object',
        'delete hook',
        'delete record',
      ]),
    );
  });

  it('does so while writes are stored up to 34 s after they were admitted', async () => {
    expect(await explore(scenarios({ late: 0.3 }), 80)).toEqual(
      expect.arrayContaining(['late store', 'reviewed again', 'ReleaseBusy', 'overtaken']),
    );
  });

  it('does so while replicas die in mid-review and admitted writes are lost', async () => {
    expect(await explore(scenarios({ crash: 0.01, loss: 0.05 }), 60)).toEqual(
      expect.arrayContaining(['replica crash', 'outage', 'lost', 'ReleaseBusy']),
    );
  });

  it('ends unlocked even if writes go through unreviewed', async () => {
    expect(await explore(scenarios({ crash: 0.03, loss: 0.05, failOpen: true }), 30)).toEqual(
      expect.arrayContaining(['replica crash', 'failed open']),
    );
  });

  it('refuses nothing when commands take turns, however far the caches lag', async () => {
    expect(await explore(scenariosInTurn(), 70)).toEqual(
      expect.arrayContaining(['late store', 'helm test', 'helm rollback', 'helm uninstall']),
    );
  });

  it('is simulated the same way each time for one seed', async () => {
    for (const scenario of fc.sample(scenarios({ crash: 0.01, loss: 0.05, late: 0.1 }), {
      seed: SEED,
      numRuns: 5,
    }))
      expect((await simulate(scenario)).lines).toEqual((await simulate(scenario)).lines);
  });
});
