import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PEOPLE, type ControlPlane } from '../harness/control-plane.js';
import type { Guard } from '../harness/guard.js';
import { configMap } from '../harness/objects.js';
import { ok, until, type Command } from '../harness/processes.js';
import { Space } from '../harness/space.js';
import { corruptionOf, RELEASE } from './inspect.js';

export const FAULTS = ['killed client', 'killed replica', 'API server restart'] as const;
type Fault = (typeof FAULTS)[number];

export interface StormOptions {
  rounds: number;
  seed: number;
  mode: 'enforce' | 'off';
  /** Each round meets the next of these. */
  faults?: readonly Fault[];
  onRound?: (round: number, problem?: string, story?: string) => void;
}

/** The number of rounds that ended in each problem. */
export type Tally = Record<string, number>;

export function totalOf(tally: Tally): number {
  return Object.values(tally).reduce((sum, count) => sum + count, 0);
}

const RACERS = PEOPLE.slice(1, 4);
const VERBS = ['upgrade', 'upgrade', 'rollback', 'rollback', 'uninstall'] as const;
/** About the time that one command takes, so that starts fall into every phase of another's run. */
const SPREAD = 200;

/** The seed fixes each round's commands and delays. The machine still decides how they interleave. */
function dice(seed: number, round: number): (sides: number) => number {
  let throws = 0;
  return (sides) =>
    createHash('sha256').update(`${seed}/${round}/${throws++}`).digest().readUInt32BE() % sides;
}

/** Each marker has an object of its own, so that every operation creates, updates and prunes. */
function valuesOf(marker: string) {
  return { marker, objects: ['a', 'b', marker].map((name) => configMap(name, { marker })) };
}

async function freshRelease({ client }: ControlPlane, mode: string, faulty: boolean): Promise<Space> {
  const space = await Space.create(client, 3, { mode, ...(faulty && { 'stale-after': '5s' }) });
  await ok(space.install(RELEASE, valuesOf('first')));
  await ok(space.upgrade(RELEASE, valuesOf('second')));
  return space;
}

function race(space: Space, round: number, roll: (sides: number) => number) {
  const started: Command[] = [];
  const racers = RACERS.map(async (user) => {
    const [verb, delay] = [VERBS[roll(VERBS.length)]!, roll(SPREAD)];
    const as = new Space(space.client, roll(2) ? 3 : 4, space.name);
    await sleep(delay);
    const command =
      verb === 'upgrade'
        ? as.upgrade(RELEASE, valuesOf(`${user}-${round}`), { user })
        : as.helm([verb, RELEASE], { user });
    started.push(command);
    const { code, stderr } = await command;
    return { code, line: `${user}, Helm ${as.major}, ${verb} after ${delay} ms: exit ${code}\n${stderr}` };
  });
  return { started, ended: Promise.all(racers) };
}

async function inflict(fault: Fault, started: Command[], plane: ControlPlane, guard: Guard): Promise<void> {
  if (fault === 'killed client') {
    for (const { child } of started) child.kill('SIGKILL');
  } else if (fault === 'killed replica') {
    await guard.remove(guard.replicas[0]!);
    await guard.add();
  } else {
    await plane.killApiServer();
    await plane.startApiServer();
    await guard.inEffect();
  }
}

/** After a fault nobody unlocks anything: a plain upgrade is retried until it works. */
async function afterFault(space: Space, round: number): Promise<string | undefined> {
  const retry = async () => {
    const { code } = await space.upgrade(RELEASE, valuesOf(`retry-${round}`), {
      user: 'dave',
      flags: ['--install'],
    });
    return code === 0 || sleep(500);
  };
  if (!(await until('a usable release', retry, 60_000).catch(() => false))) return 'unusable';
  // The guard's own tidying follows within moments.
  await until(
    'one deployed revision',
    async () => (await corruptionOf(space)) !== 'several revisions deployed',
    5000,
  ).catch(() => false);
  const found = await corruptionOf(space);
  // Helm prunes by the deployed revision alone, so it forgets what an interrupted one has created.
  const interrupted = async () =>
    (await space.history(RELEASE)).slice(-4).some(({ description }) => /^Recovered|failed/.test(description));
  return found === 'stray objects' && (await interrupted())
    ? 'objects left by the interrupted revision'
    : found;
}

/** Races three users on one release, round after round. A healthy release goes into the next round as it is. */
export async function storm(plane: ControlPlane, guard: Guard, options: StormOptions): Promise<Tally> {
  const { rounds, seed, mode, faults, onRound } = options;
  const tally: Tally = {};
  let space: Space | undefined;
  for (let round = 1; round <= rounds; round++) {
    const roll = dice(seed, round);
    space ??= await freshRelease(plane, mode, Boolean(faults));
    const { started, ended } = race(space, round, roll);
    const fault = faults?.[round % faults.length];
    if (fault) {
      // The fault strikes once an operation has begun, since most of a command's time is its start-up.
      const begun = async () => (await space!.statuses(RELEASE)).at(-1) !== 'deployed';
      let over = false;
      void ended.then(() => (over = true));
      while (!over && !(await begun())) await sleep(2);
      await sleep(roll(30));
      await inflict(fault, started, plane, guard);
    }
    const results = await ended;
    const lost = results.every(({ code }) => code !== 0) ? 'no operation succeeded' : undefined;
    const found = fault ? await afterFault(space, round) : ((await corruptionOf(space)) ?? lost);
    const problem = found && (fault ? `${fault}: ${found}` : found);
    const statuses = await space.statuses(RELEASE);
    if (problem) tally[problem] = (tally[problem] ?? 0) + 1;
    onRound?.(round, problem, `${results.map(({ line }) => line).join('')}${statuses.join(' ')}`);
    if (problem || statuses.length < 2) space = undefined;
  }
  return tally;
}
