import { createHash } from 'node:crypto';
import { MAJORS } from '../harness/tools.js';
import { IDENTITIES, KINDS, type Command, type Identity, type Step, type Verb } from './scenario.js';

type HelmVerb = Exclude<Verb, 'kubectl'>;

/** The release that is raced. */
const MAIN = 'a';
const NEIGHBOURS = ['b', 'c'];

const EVENTS: Record<HelmVerb, string[]> = {
  install: ['pre-install', 'post-install'],
  upgrade: ['pre-upgrade', 'post-upgrade'],
  rollback: ['pre-rollback', 'post-rollback'],
  uninstall: ['pre-delete', 'post-delete'],
  test: ['test'],
};

interface Wishes {
  release?: string;
  identity?: Identity;
  paused?: boolean;
  /** The probability that the command is made to fail. */
  failure?: number;
}

/** Collects steps. It does not know how they turn out, so a later step may find nothing to do. */
class Builder {
  readonly steps: Step[] = [];
  readonly #seed: string;
  #throws = 0;
  #commands = 0;
  readonly #installed = new Set<string>();
  readonly #jobs: string[];
  readonly #commonHook: boolean;

  constructor(seed: string) {
    this.#seed = seed;
    this.#jobs = Object.values(EVENTS)
      .flat()
      .filter((event) => event === 'test' || this.chance(0.3));
    this.#commonHook = this.chance(0.35);
  }

  #random(): number {
    return createHash('sha256').update(`${this.#seed}/${this.#throws++}`).digest().readUInt32BE() / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.#random() < probability;
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[Math.floor(this.#random() * choices.length)]!;
  }

  /** Half of the commands that follow a run share its credential. */
  near({ identity }: Command): Identity {
    return this.chance(0.5) ? identity : this.pick(IDENTITIES.filter((other) => other !== identity));
  }

  add(action: Exclude<Step['action'], 'run'>, { id }: Command): void {
    this.steps.push({ action, id });
  }

  unlock(command: Command): void {
    this.add(command.verb !== 'uninstall' && this.chance(0.2) ? 'delete the record of' : 'unlock', command);
  }

  helm(verb: HelmVerb, { release = MAIN, identity, paused, failure = 0.15 }: Wishes = {}): Command {
    const command = this.#command(verb, release, identity ?? this.pick(IDENTITIES));
    const renders = verb === 'install' || verb === 'upgrade';
    const fails = this.chance(failure);
    const invalid = fails && renders && this.chance(0.4);
    if (fails && !invalid) command.failingHook = this.pick(EVENTS[verb]);
    if (renders) {
      const kinds = KINDS.filter((kind) => kind === 'ConfigMap' || this.chance(0.55));
      const jobs = [...new Set([...this.#jobs, ...(command.failingHook ? [command.failingHook] : [])])];
      command.contents = { kinds, jobs, commonHook: this.#commonHook, invalid };
    }
    command.args = this.#args(command, fails);
    if (paused) {
      const inCleanup =
        fails && command.args.some((arg) => /atomic|on-failure/.test(arg)) && this.chance(0.2);
      command.pause = { write: this.pick([1, 1, 2, 2, 3, 3, 4, 5, 6, 8]), inCleanup };
    }
    if (renders) this.#installed.add(release);
    if (verb === 'uninstall') this.#installed.delete(release);
    return command;
  }

  /** Any command that is likely to find the release in a state that it accepts. */
  any(wishes: Wishes = {}): Command {
    if (!this.#installed.has(wishes.release ?? MAIN))
      return this.helm(this.pick(['install', 'upgrade']), wishes);
    return this.helm(this.pick(['upgrade', 'upgrade', 'upgrade', 'rollback', 'uninstall', 'test']), wishes);
  }

  neighbour(identity?: Identity): void {
    this.any({ release: this.pick(NEIGHBOURS), identity });
  }

  kubectl(identity: Identity): void {
    const command = this.#command('kubectl', MAIN, identity);
    const object = `${this.pick([...KINDS, 'ConfigMap']).toLowerCase()}/${MAIN}`;
    const hook = `job/${MAIN}-${this.pick(this.#jobs)}`;
    const patch = JSON.stringify({ metadata: { labels: { patched: command.id } } });
    command.args = this.pick([
      ['delete', object, '--wait=false'],
      ['delete', hook, '--wait=false'],
      ['patch', object, '--type=merge', '-p', patch],
    ]);
  }

  #command(verb: Verb, release: string, identity: Identity): Command {
    const id = `run${++this.#commands}`;
    const command = { id, identity, verb, release, major: this.pick(MAJORS), args: [] };
    this.steps.push({ action: 'run', command });
    return command;
  }

  #args({ verb, major }: Command, fails: boolean): string[] {
    const maybe = (flag: string, probability: number) => (this.chance(probability) ? [flag] : []);
    const atomic = maybe(major === 3 ? '--atomic' : '--rollback-on-failure', fails ? 0.6 : 0.3);
    const cleanup = maybe('--cleanup-on-fail', fails ? 0.5 : 0.25);
    const wait = maybe('--wait', 0.2);
    if (verb === 'install') return [...maybe('--replace', 0.6), ...atomic, ...wait];
    if (verb === 'upgrade') return ['--install', ...atomic, ...cleanup, ...wait];
    if (verb === 'rollback') return [...maybe('1', 0.8), ...cleanup, ...wait];
    return verb === 'uninstall' ? [...maybe('--keep-history', 0.35), ...wait] : [];
  }
}

/** Starts an operation on the main release, and pauses it. */
function holder(b: Builder, failure: number): Command {
  const verb = b.pick(['install', 'upgrade', 'upgrade', 'upgrade', 'rollback', 'uninstall']);
  if (verb !== 'install') b.helm('install', { failure: 0 });
  if (verb === 'rollback') b.helm('upgrade');
  return b.helm(verb, { paused: true, failure });
}

function successor(b: Builder, first: Command, paused: boolean): Command {
  const retry = first.verb === 'install' ? 'install' : 'rollback';
  const verb = b.pick<HelmVerb>(['upgrade', 'upgrade', 'uninstall', retry]);
  return b.helm(verb, { identity: b.near(first), paused });
}

function noRace(b: Builder): void {
  for (let count = 0; count < 4; count++) b.any();
  if (b.chance(0.5)) b.kubectl(b.pick(IDENTITIES));
  b.neighbour();
  b.any();
}

function contended(b: Builder): void {
  const first = holder(b, 0.6);
  b.helm(b.pick(['uninstall', 'uninstall', 'rollback', 'test']), { identity: b.near(first) });
  if (b.chance(0.5)) b.neighbour(b.near(first));
  if (b.chance(0.3)) b.kubectl(b.near(first));
  b.add('resume', first);
  b.any({ identity: b.near(first) });
}

function overtaken(b: Builder): void {
  const first = holder(b, 0.4);
  b.unlock(first);
  const second = successor(b, first, b.chance(0.4));
  const third = second.pause && b.chance(0.25);
  if (third) b.unlock(second);
  if (third || (!second.pause && b.chance(0.35))) b.any({ identity: b.near(first) });
  if (b.chance(0.2)) b.neighbour(first.identity);
  const order = b.chance(0.75) ? [first, second] : [second, first];
  for (const command of order) if (command.pause) b.add('resume', command);
  if (b.chance(0.2)) b.kubectl(b.near(first));
  if (b.chance(0.6)) b.any({ identity: b.near(first) });
}

function wronglyUnlocked(b: Builder): void {
  const first = holder(b, 0.4);
  b.unlock(first);
  if (b.chance(0.4)) b.neighbour(b.near(first));
  if (b.chance(0.3)) b.kubectl(b.near(first));
  b.add('resume', first);
  b.any({ identity: b.near(first) });
}

function killed(b: Builder): void {
  const first = holder(b, 0.1);
  b.add('kill', first);
  if (b.chance(0.3)) successor(b, first, false);
  b.unlock(first);
  successor(b, first, false);
  if (b.chance(0.7)) b.kubectl(first.identity);
  if (b.chance(0.4)) b.neighbour(first.identity);
  if (b.chance(0.6)) b.any({ identity: b.near(first) });
}

function repeatedUninstall(b: Builder): void {
  b.helm('install', { failure: 0 });
  const first = b.helm('uninstall', { paused: true });
  const dies = b.chance(0.25);
  if (dies) b.add('kill', first);
  b.helm('uninstall', { identity: b.near(first) });
  const reinstall = b.helm('install', { identity: b.near(first), paused: b.chance(0.3) });
  if (!dies) b.add('resume', first);
  if (reinstall.pause) b.add('resume', reinstall);
  b.any({ identity: b.near(first) });
}

function slowTest(b: Builder): void {
  b.helm('install', { failure: 0 });
  const early = b.chance(0.5) ? b.helm('upgrade', { paused: true }) : undefined;
  const test = b.helm('test', { paused: true });
  if (early) b.add('resume', early);
  else b.any({ identity: b.near(test) });
  b.add('resume', test);
  b.any({ identity: b.near(test) });
}

/** A chain is listed as often as it should be drawn. */
const CHAINS = [
  [noRace, wronglyUnlocked, repeatedUninstall, slowTest],
  [contended, contended, killed, killed],
  [overtaken, overtaken, overtaken, overtaken],
].flat();

/** The steps depend on nothing but the two numbers, so that any scenario can be replayed alone. */
export function generate(seed: number, index: number): Step[] {
  const builder = new Builder(`${seed}/${index}`);
  if (builder.chance(0.5)) builder.neighbour();
  builder.pick(CHAINS)(builder);
  return builder.steps;
}
