import { basename } from 'node:path';
import { ControlPlane } from '../test/harness/control-plane.js';
import type { Guard } from '../test/harness/guard.js';
import { ok } from '../test/harness/processes.js';
import { Space } from '../test/harness/space.js';
import { MAJORS, type Major } from '../test/harness/tools.js';
import { writeChart } from './inputs.js';
import { inTurn, median, row, table, timed } from './measure.js';

const VERBS = ['install', 'upgrade', 'rollback', 'uninstall'] as const;
type Verb = (typeof VERBS)[number];

export interface Chart {
  title: string;
  path: string;
  rounds: number;
  /** Given to each upgrade. */
  flags?: string[];
}

function argsOf(verb: Verb, chart: string, version: number): string[] {
  const source = verb === 'install' || verb === 'upgrade' ? [chart, `--set=version=${version}`] : [];
  return [verb, 'app', ...source, '--no-hooks'];
}

async function compare(spaces: Space[], chart: Chart, major: Major): Promise<void> {
  const times = spaces.map(() => new Map<Verb, number[]>(VERBS.map((verb) => [verb, []])));
  // The first round warms both sides up.
  for (let round = 0; round <= chart.rounds; round++) {
    for (const [step, verb] of (
      ['install', 'upgrade', 'upgrade', 'rollback', 'uninstall'] as const
    ).entries()) {
      for (const side of inTurn([0, 1], round)) {
        const space = new Space(spaces[side]!.client, major, spaces[side]!.name);
        const command = () =>
          ok(space.helm(argsOf(verb, chart.path, step), { flags: verb === 'upgrade' ? chart.flags : [] }));
        const time = await timed(command);
        if (round) times[side]!.get(verb)!.push(time);
      }
    }
  }
  const [plain, guarded] = times.map((side) => (verb: Verb) => median(side.get(verb)!));
  const ratio = (verb: Verb) => (guarded!(verb) / plain!(verb)).toFixed(2);
  row(
    chart.title,
    major,
    plain!('upgrade'),
    guarded!('upgrade'),
    ...(['upgrade', 'install', 'rollback', 'uninstall'] as const).map(ratio),
  );
}

export function givenChart(path: string): Chart {
  return { title: basename(path), path, rounds: 3 };
}

/** The unguarded side is a second control plane, on which helm-guard was never installed. */
export async function benchHelm({ client }: Guard, given: Chart[]): Promise<void> {
  const plain = await ControlPlane.start({ controllers: false });
  const spaces = [await Space.create(plain.client, 3), await Space.create(client, 3)];
  const generated = () => [
    { title: '10 objects', path: writeChart(plain.dir, 10), rounds: 20 },
    {
      title: '10 objects, --history-max 2',
      path: writeChart(plain.dir, 10),
      rounds: 20,
      flags: ['--history-max=2'],
    },
    { title: '50 objects', path: writeChart(plain.dir, 50), rounds: 10 },
    { title: '500 objects', path: writeChart(plain.dir, 500), rounds: 2 },
    { title: '600 kB record', path: writeChart(plain.dir, 20, 400_000), rounds: 10 },
  ];
  table(
    'Helm: medians in ms, and guarded over unguarded',
    'Chart',
    'Helm',
    'Plain upgrade',
    'Guarded upgrade',
    'Upgrade',
    'Install',
    'Rollback',
    'Uninstall',
  );
  for (const chart of given.length ? given : generated())
    for (const major of MAJORS) await compare(spaces, chart, major);
  await plain.stop();
}

export async function benchCalls(guard: Guard): Promise<void> {
  const chart = writeChart(guard.client.dir, 50);
  const counts = () =>
    Promise.all([/reviews_total/, /api_requests_total/].map((series) => guard.metric(series)));
  table('Requests per operation, on 50 objects: medians of 7', 'Namespace', 'Count', ...VERBS);
  for (const title of ['Unprotected', 'Protected']) {
    const space = await Space.create(guard.client, 4);
    const rules = title === 'Protected' ? '[{releases: ["*"], except: {users: [admin]}}]' : '[]';
    await ok(space.kubectl(['annotate', 'namespace', space.name, `helm-guard.io/protect-rules=${rules}`]));
    const samples = VERBS.map((): number[][] => []);
    for (let round = 0; round < 7; round++) {
      for (const [step, verb] of VERBS.entries()) {
        const before = await counts();
        await ok(space.helm(argsOf(verb, chart, step)));
        while ((await space.locks()).length);
        samples[step]!.push((await counts()).map((count, index) => count - before[index]!));
      }
    }
    for (const [index, what] of ['Reviews', "helm-guard's API calls"].entries())
      row(title, what, ...samples.map((rounds) => median(rounds.map((found) => found[index]!))));
  }
}
