import { InvalidArgumentError, program } from 'commander';
import { exitOnSignals } from '../harness/processes.js';
import { startClusters, stopClusters } from './cluster.js';
import { compare, type Verdict } from './compare.js';
import { LIMITS } from './limits.js';
import { describeVerdict } from './report.js';

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least}.`);
  };
}

const { scenarios, seed, only, concurrency, released, verbose, check } = program
  .description('Runs seeded scenarios of real Helm 3 and 4 with and without the guard, and compares them.')
  .option('--scenarios <n>', 'how many to run', atLeast(1), 1000)
  .option('--seed <n>', 'fixes the scenarios', atLeast(0), 1)
  .option('--only <index>', 'replays one scenario, and prints what each step did in both worlds', atLeast(0))
  .option('--concurrency <n>', 'scenarios that run at the same time', atLeast(1), 6)
  .option('--released', 'runs the last release in place of this tree')
  .option('--verbose', 'prints what each step of a bad scenario did in both worlds')
  .option(
    '--check',
    'also runs helm-guard check before each install or upgrade, and counts how often it is right',
  )
  .parse()
  .opts();

const indexes: number[] =
  only === undefined ? Array.from({ length: scenarios }, (_, index) => index) : [only];
const problems = new Map<string, number>();
const reached = new Map(Object.values(LIMITS).map((limit) => [`limit: ${limit}`, 0]));
const forecasts = new Map<string, number>();
let [done, bad, wrong] = [0, 0, 0];

function count(tally: Map<string, number>, key: string): void {
  tally.set(key, (tally.get(key) ?? 0) + 1);
}

function print(tally: Map<string, number>): void {
  for (const key of [...tally.keys()].toSorted()) console.log(`${String(tally.get(key)).padStart(6)} ${key}`);
}

function onVerdict(verdict: Verdict): void {
  const { index, problem } = verdict;
  for (const key of verdict.reached) count(reached, key);
  for (const { result, detail } of verdict.forecasts) {
    count(forecasts, result);
    if (!result.startsWith('DISAGREES')) continue;
    wrong++;
    console.log(`\nScenario ${index}: ${result}\n  ${detail}`);
  }
  if (problem || only !== undefined)
    console.log(`\n${describeVerdict(verdict, verbose || only !== undefined)}`);
  if (problem) {
    bad++;
    count(problems, problem.kind);
    console.log(
      `  Replay: make compare ARGS='--seed ${seed} --only ${index}${released ? ' --released' : ''}'`,
    );
  }
  if (++done % 50 === 0)
    console.log(`${done} of ${indexes.length} done, ${bad} bad, ${Math.round(process.uptime())} s`);
}

exitOnSignals();
const clusters = await startClusters({ released });
await compare(clusters, { seed, indexes, concurrency, check, onVerdict });
await stopClusters(clusters);
console.log(`\n${bad} of ${done} scenarios were bad`);
print(problems);
console.log('Scenarios that reached:');
print(reached);
if (check) console.log(`helm-guard check disagreed with Helm ${wrong} time(s):`);
print(forecasts);
process.exit(bad || wrong ? 1 : 0);
