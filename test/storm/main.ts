import { program } from 'commander';
import { ControlPlane } from '../harness/control-plane.js';
import { Guard } from '../harness/guard.js';
import { exitOnSignals } from '../harness/processes.js';
import { FAULTS, storm, totalOf, type StormOptions, type Tally } from './storm.js';

const options = program
  .description(
    'Races real Helm 3 and 4 through two replicas, and counts the rounds that corrupt the release.',
  )
  .option('--rounds <n>', 'guarded rounds', Number, 1000)
  .option('--plain-rounds <n>', 'rounds with mode=off', Number, 500)
  .option('--fault-rounds <n>', 'guarded rounds that each meet a fault', Number, 90)
  .option('--seed <n>', 'fixes the commands and their delays', Number, 1)
  .parse()
  .opts();

exitOnSignals();
const plane = await ControlPlane.start({ controllers: false });
const guard = await Guard.start(plane.client);

async function report(title: string, settings: Omit<StormOptions, 'seed'>): Promise<Tally> {
  const onRound = (round: number, problem?: string, story?: string) => {
    if (problem && settings.mode === 'enforce') console.error(`\nRound ${round}: ${problem}\n${story}`);
    if (process.stderr.isTTY) process.stderr.write(`${title}: round ${round}\r`);
  };
  const tally = await storm(plane, guard, { ...settings, seed: options.seed, onRound });
  console.log(`${title}: ${totalOf(tally)} of ${settings.rounds} rounds went wrong`);
  for (const [problem, count] of Object.entries(tally)) console.log(`  ${count} ${problem}`);
  return tally;
}

await report('Plain Helm', { rounds: options.plainRounds, mode: 'off' });
const guarded = await report('Guarded', { rounds: options.rounds, mode: 'enforce' });
const faulty = await report('Guarded, with faults', {
  rounds: options.faultRounds,
  mode: 'enforce',
  faults: FAULTS,
});
await guard.stop();
await plane.stop();
const unusable = Object.keys(faulty).some((problem) => problem.endsWith('unusable'));
process.exit(Object.keys(guarded).length || unusable ? 1 : 0);
