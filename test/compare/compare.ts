import pLimit from 'p-limit';
import { messageOf } from '../../src/kube/client.js';
import type { Clusters } from './cluster.js';
import { generate } from './generate.js';
import { Judge, type Problem } from './judge.js';
import { describeStep, type Step } from './scenario.js';
import { differences } from './state.js';
import { World, type Outcome } from './world.js';

export interface Verdict {
  index: number;
  guarded: Outcome[];
  plain: Outcome[];
  reached: Set<string>;
  problem?: Problem;
}

/** Stops at the first problem, since the judge cannot say what should follow it. */
async function runGuarded(world: World, steps: Step[], judge: Judge, outcomes: Outcome[]) {
  const queue = [...steps];
  for (let step = queue.shift(); step; step = queue.shift()) {
    if (!world.applies(step)) continue;
    const outcome = await world.perform(step);
    outcomes.push(outcome);
    const problem = judge.observe(outcome);
    if (problem) return problem;
    if (judge.mustRepeat) {
      // The repeat takes the command's place in the steps that remain.
      const { command } = outcome.run;
      const id = `${command.id}-again`;
      for (const [at, later] of queue.entries())
        if (later.action !== 'run' && later.id === command.id) queue[at] = { ...later, id };
      const pause = step.action === 'run' ? command.pause : undefined;
      queue.unshift({ action: 'run', command: { ...command, id, pause } });
    }
  }
  return undefined;
}

function differenceOf(guarded: Outcome, plain: Outcome): Problem | undefined {
  const where = describeStep(guarded.step);
  if (guarded.end !== plain.end)
    return {
      kind: 'a command ended differently',
      detail: `${where}: ${guarded.end}, but plain ${plain.end}`,
    };
  const found = differences(plain.after, guarded.after).join(', ');
  return found ? { kind: 'the states differ', detail: `${where}: plain -> guarded: ${found}` } : undefined;
}

/**
 * Runs one scenario with the guard, and then the same steps without it. The proxy gives plain Helm the
 * refusals that were intended, so whatever difference remains is not.
 */
export async function compareOne(clusters: Clusters, seed: number, index: number): Promise<Verdict> {
  const judge = new Judge();
  const verdict: Verdict = { index, guarded: [], plain: [], reached: judge.reached };
  const [guarded, plain] = await Promise.all([World.create(clusters.guarded), World.create(clusters.plain)]);
  try {
    verdict.problem = await runGuarded(guarded, generate(seed, index), judge, verdict.guarded);
    for (const expected of verdict.guarded) {
      const outcome = await plain.perform(expected.step, judge.injections.get(expected.run.command.id));
      verdict.plain.push(outcome);
      verdict.problem ??= differenceOf(expected, outcome);
    }
  } catch (error) {
    verdict.problem ??= { kind: 'a step could not be carried out', detail: messageOf(error) };
  } finally {
    await Promise.all([guarded.stop(), plain.stop()]);
  }
  return verdict;
}

export interface CompareOptions {
  seed: number;
  indexes: number[];
  concurrency: number;
  onVerdict: (verdict: Verdict) => void;
}

export async function compare(clusters: Clusters, options: CompareOptions): Promise<void> {
  const { seed, indexes, concurrency, onVerdict } = options;
  await pLimit(concurrency).map(indexes, async (index) => onVerdict(await compareOne(clusters, seed, index)));
}
