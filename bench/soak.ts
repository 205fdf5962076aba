import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { decodeLock } from '../src/lock/codec.js';
import { ControlPlane } from '../test/harness/control-plane.js';
import { Guard } from '../test/harness/guard.js';
import { exitOnSignals } from '../test/harness/processes.js';
import { storm, totalOf } from '../test/storm/storm.js';
import { memoryOf, row, table } from './measure.js';

const { minutes } = program
  .description('Runs the storm for a while, and shows whether memory stays flat and every lock ends.')
  .option('--minutes <n>', 'how long', Number, 20)
  .parse()
  .opts();

exitOnSignals();
const plane = await ControlPlane.start({ controllers: false });
const guard = await Guard.start(plane.client);
const leases = async () => (await plane.client.leases()).length;

table('Soak', 'Minute', 'Rounds', 'Corrupt', 'Reviews', 'MiB, each replica', 'Leases');
const started = Date.now();
let [rounds, corrupt] = [0, 0];
for (let step = 1; step <= 10; step++) {
  for (; Date.now() - started < step * minutes * 6000; rounds += 10) {
    const tally = await storm(plane, guard, { rounds: 10, seed: rounds, mode: 'enforce' });
    corrupt += totalOf(tally);
  }
  const memory = guard.replicas.map(({ child }) => memoryOf(child.pid, 'VmRSS').toFixed()).join(', ');
  row(
    (step * minutes) / 10,
    String(rounds),
    corrupt,
    String(await guard.metric(/reviews_total/)),
    memory,
    await leases(),
  );
}
// A late or refused run is remembered for up to a day, so a Lease may stay. But it must be due to end.
await sleep(65_000);
const left = (await plane.client.leases()).filter(({ metadata }) => {
  const runs = decodeLock(metadata.annotations?.['helm-guard.io/lock'])?.lock.runs ?? [];
  return !runs.length || runs.some(({ until = 0 }) => until < Date.now());
}).length;
console.log(`\nA minute later: ${await leases()} Leases, of which ${left} are held, empty or overdue.`);
await guard.stop();
await plane.stop();
process.exit(left || corrupt ? 1 : 0);
