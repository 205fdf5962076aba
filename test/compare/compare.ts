import pLimit from 'p-limit';
import { messageOf } from '../../src/kube/client.js';
import type { Clusters } from './cluster.js';
import { judgeForecast, type Forecast } from './forecast.js';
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
  /** How each forecast of `helm-guard check` turned out, if it was asked. */
  forecasts: { result: string; detail: string }[];
}

/** Stops at the first problem, since the judge cannot say what should follow it. */
async function runGuarded(
  world: World,
  steps: Step[],
  judge: Judge,
  outcomes: Outcome[],
  forecasts?: Map<string, Forecast>,
) {
  const queue = [...steps];
  for (let step = queue.shift(); step; step = queue.shift()) {
    if (!world.applies(step)) continue;
    if (step.action === 'run' && step.command.contents)
      forecasts?.set(step.command.id, await world.forecast(step.command));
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

function judgeForecasts(forecasts: Map<string, Forecast>, outcomes: Outcome[]): Verdict['forecasts'] {
  return [...forecasts].map(([id, forecast]) => {
    const isOwn = ({ run }: Outcome) => run.command.id === id;
    const span = outcomes.slice(outcomes.findIndex(isOwn), outcomes.findLastIndex(isOwn) + 1);
    const { run, step } = span[0]!;
    const disturbed = span.slice(1).some((outcome) => !isOwn(outcome) || outcome.step.action !== 'resume');
    return {
      result: judgeForecast(forecast, run, disturbed),
      detail: `${describeStep(step)}\n  check: ${forecast.said}\n  Helm: ${run.result?.stderr.trim()}`,
    };
  });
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
export async function compareOne(
  clusters: Clusters,
  seed: number,
  index: number,
  check = false,
): Promise<Verdict> {
  const judge = new Judge();
  const verdict: Verdict = { index, guarded: [], plain: [], reached: judge.reached, forecasts: [] };
  const forecasts = check ? new Map<string, Forecast>() : undefined;
  const [guarded, plain] = await Promise.all([World.create(clusters.guarded), World.create(clusters.plain)]);
  try {
    verdict.problem = await runGuarded(guarded, generate(seed, index), judge, verdict.guarded, forecasts);
    if (forecasts) verdict.forecasts = judgeForecasts(forecasts, verdict.guarded);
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
  /** Runs `helm-guard check` before each install and upgrade with the guard. */
  check?: boolean;
  onVerdict: (verdict: Verdict) => void;
}

export async function compare(clusters: Clusters, options: CompareOptions): Promise<void> {
  const { seed, indexes, concurrency, check, onVerdict } = options;
  await pLimit(concurrency).map(indexes, async (index) =>
    onVerdict(await compareOne(clusters, seed, index, check)),
  );
}
