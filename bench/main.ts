import { cpus } from 'node:os';
import { Argument, program } from 'commander';
import { ControlPlane } from '../test/harness/control-plane.js';
import { Guard } from '../test/harness/guard.js';
import { exitOnSignals } from '../test/harness/processes.js';
import { benchCommands } from './commands.js';
import { benchBystanders, benchOutage } from './footprint.js';
import { benchCalls, benchHelm, givenChart } from './helm.js';
import { benchReviews } from './reviews.js';
import { benchCluster, benchCrowd, benchHistory } from './scale.js';

const SECTIONS: Record<string, (guard: Guard, plane: ControlPlane) => Promise<void>> = {
  helm: (guard) => benchHelm(guard, (program.opts().chart ?? []).map(givenChart)),
  outage: benchOutage,
  bystanders: benchBystanders,
  calls: benchCalls,
  reviews: benchReviews,
  cluster: benchCluster,
  history: benchHistory,
  crowd: benchCrowd,
  commands: benchCommands,
};

program
  .description('Measures the built server in enforce mode. Needs Linux, for /proc.')
  .addArgument(new Argument('[sections...]', 'by default, all').choices(Object.keys(SECTIONS)))
  .option('--chart <paths...>', 'time these charts in the helm section, in place of the generated ones')
  .parse();

exitOnSignals();
console.log(`${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}`);
for (const name of program.args.length ? program.args : Object.keys(SECTIONS)) {
  const plane = await ControlPlane.start({ controllers: false });
  const guard = await Guard.start(plane.client, { direct: true });
  await SECTIONS[name]!(guard, plane);
  await guard.stop();
  await plane.stop();
}
process.exit();
