import { operationOf, type Operation } from '../../src/helm/record.js';
import { endJob } from '../harness/held.js';
import type { Command as Process, Result } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { valuesOf } from './chart.js';
import { PROXIED, type Cluster } from './cluster.js';
import type { Command } from './scenario.js';
import { describeWrite, isStored, startsJob, type Answer, type Answered, type Write } from './write.js';

/** Only a `--wait` for an object that another step removed or brought back lasts this long. */
const TIMEOUT = '--timeout=15s';
/** The commands are short, so Go's garbage collector and its threads would only cost processor time. */
const ENV = { GOGC: 'off', GOMAXPROCS: '1' };

/** Answers that are given in place of the API server's, by the key of the write. */
export type Injections = Map<string, Answer>;

function spawn({ chart }: Cluster, space: Space, command: Command, token: string): Process {
  const { id, verb, release, major, args, contents } = command;
  const as = { user: PROXIED, env: ENV };
  if (verb === 'kubectl') return space.kubectl([...args, `--token=${token}`], as);
  const rendering = contents ? [chart, '--disable-openapi-validation', '-f', '-'] : [];
  const common = ['-n', space.name, `--kube-token=${token}`, '--qps=1000', TIMEOUT];
  const input = contents && JSON.stringify(valuesOf(release, id, contents));
  return space.client.helm(major, [verb, release, ...rendering, ...args, ...common], { ...as, input });
}

/** One Helm or kubectl process, whose writes pass through the proxy. */
export class Run {
  readonly command: Command;
  readonly writes: Answered[] = [];
  /** The operation that this run's stored writes show to be in progress. An unlock ends it. */
  open?: { operation: Operation; revision: number };
  unlocked = false;
  result?: Result;
  readonly #space: Space;
  readonly #injections: Injections;
  readonly #process: Process;
  readonly #ended: Promise<void>;
  readonly #paused: Promise<void>;
  #announcePause!: () => void;
  #release?: () => void;
  #operations = 0;
  #counted = 0;

  constructor(cluster: Cluster, space: Space, command: Command, injections: Injections = new Map()) {
    this.command = command;
    this.#space = space;
    this.#injections = injections;
    this.#paused = new Promise((resolve) => (this.#announcePause = resolve));
    const { proxy, tokens } = cluster;
    const token = proxy.register(tokens.get(command.identity)!, (write, send) =>
      this.#intercept(write, send),
    );
    this.#process = spawn(cluster, space, command, token);
    this.#ended = this.#process.then((result) => {
      this.result = result;
      proxy.forget(token);
    });
  }

  get isPaused(): boolean {
    return Boolean(this.#release) && !this.result;
  }

  untilPausedOrEnded(): Promise<void> {
    return Promise.race([this.#paused, this.#ended]);
  }

  resume(): Promise<void> {
    this.#release?.();
    return this.#ended;
  }

  /** The held write is never sent. */
  kill(): Promise<void> {
    this.#process.child.kill('SIGKILL');
    return this.#ended;
  }

  async #intercept(write: Write, send: () => Promise<Answer>): Promise<Answer> {
    if (this.#shouldPause(write)) {
      await new Promise<void>((resolve) => {
        this.#release = resolve;
        this.#announcePause();
      });
    }
    const text = describeWrite(write);
    const key = `${text} #${this.writes.filter((earlier) => describeWrite(earlier) === text).length}`;
    const answered: Answered = { ...write, key, answer: this.#injections.get(key) ?? (await send()) };
    this.writes.push(answered);
    if (write.target === 'record' && isStored(answered)) this.#follow(answered);
    if (startsJob(answered)) {
      const name = write.name.replace('jobs/', '');
      const { release, failingHook } = this.command;
      const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name } };
      await endJob(this.#space, job, name !== `${release}-${failingHook}`);
    }
    return answered.answer;
  }

  #shouldPause(write: Write): boolean {
    const { pause, verb } = this.command;
    if (!pause || this.#release) return false;
    // A test opens no operation, and has four writes.
    if (verb === 'test') return ++this.#counted >= Math.min(pause.write, 4);
    if (!this.open || this.#operations < (pause.inCleanup ? 2 : 1)) return false;
    const closes =
      write.method === 'DELETE' || (write.revision === this.open.revision && !operationOf(write.status));
    return ++this.#counted >= pause.write || (write.target === 'record' && closes);
  }

  #follow(write: Answered): void {
    const revision = write.revision!;
    // A test writes back whichever status it read, and a failing upgrade does so for the revision before.
    if (this.command.verb === 'test' || revision < (this.open?.revision ?? 0)) return;
    const operation = operationOf(write.status);
    if (operation && operation !== this.open?.operation) {
      write.opened = operation;
      this.#operations++;
    }
    this.open = operation && { operation, revision };
    this.unlocked = false;
  }
}
