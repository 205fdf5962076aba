import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { probe } from '../../src/cluster/dry-runs.js';
import { GUARD_CHART, HOME } from './chart.js';
import { CLI, type Client } from './client.js';
import { daemon, freePort, ok, stop, until } from './processes.js';
import { releasedTree } from './released.js';
import { Relay } from './relay.js';
import type { Space } from './space.js';
import type { Major } from './tools.js';

export interface Replica {
  port: number;
  healthPort: number;
  child: ChildProcess;
}

export interface GuardOptions {
  values?: object;
  replicas?: number;
  major?: Major;
  /** Puts one replica at the webhook's URL, with no relay's cost in between. */
  direct?: boolean;
  /** Runs the last release in place of this tree. `TEST_RELEASED=1` makes that the default. */
  released?: boolean;
}

export async function health({ healthPort }: Pick<Replica, 'healthPort'>, path: string) {
  const response = await fetch(`http://127.0.0.1:${healthPort}/${path}`);
  return { status: response.status, text: await response.text() };
}

/** The sum of the series in Prometheus text whose name and labels match. */
function sumOf(metrics: string, series: RegExp): number {
  const lines = metrics.split('\n').filter((line) => !line.startsWith('#') && series.test(line));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export function guardLog({ dir }: Client): string {
  return readFileSync(join(dir, 'guard.log'), 'utf8');
}

/** The codes of all that the replicas have said about a namespace's objects, each once. */
export function codesIn({ client, name }: Space): string[] {
  const lines = guardLog(client).split('\n');
  const codes = lines.filter((line) => line.includes(name)).map((line) => JSON.parse(line).code);
  return [...new Set<string>(codes.filter(Boolean))].toSorted();
}

/** helm-guard as it ships: installed from its chart, and served by the built program as its service account. */
export class Guard {
  replicas: Replica[] = [];
  /** The command that runs helm-guard. */
  program = [process.execPath, CLI];
  chart = GUARD_CHART;
  readonly client: Client;
  readonly port: number;
  readonly #relay?: Relay;

  constructor(client: Client, port: number, relay?: Relay) {
    this.client = client;
    this.port = port;
    this.#relay = relay;
  }

  static async start(client: Client, options: GuardOptions = {}) {
    const { values, replicas = 2, major, direct, released = Boolean(process.env.TEST_RELEASED) } = options;
    const relay = direct ? undefined : await Relay.start();
    const guard = new Guard(client, relay?.port ?? (await freePort()), relay);
    if (released) {
      guard.program = [process.execPath, join(releasedTree(), 'dist/cli/main.js')];
      guard.chart = join(releasedTree(), 'manifests/chart');
    }
    await guard.install(values, major);
    client.addUser('guard', await client.token(HOME, 'helm-guard'));
    await guard.scale(direct ? 1 : replicas);
    return guard;
  }

  async install(values: object = {}, major: Major = 4): Promise<void> {
    const url = `webhook.url=https://127.0.0.1:${this.port}`;
    const args = ['upgrade', '--install', 'helm-guard', this.chart, '-n', HOME, '--create-namespace'];
    await ok(this.client.helm(major, [...args, '--set', url, '-f', '-'], { input: JSON.stringify(values) }));
  }

  /** Starts replicas together until there are `count`, and waits until the API server reaches one. */
  async scale(count: number): Promise<void> {
    await Promise.all(Array.from({ length: count - this.replicas.length }, () => this.add()));
    if (count) await this.inEffect();
  }

  async inEffect(): Promise<void> {
    await until('the webhook to answer', () => probe(this.client.api, 'default'));
  }

  async spawn(user = 'guard'): Promise<Replica> {
    const [port, healthPort] = [this.#relay ? await freePort() : this.port, await freePort()];
    const [file, ...before] = this.program;
    const flags = [
      '--host=127.0.0.1',
      `--port=${port}`,
      `--health-port=${healthPort}`,
      `--namespace=${HOME}`,
    ];
    const env = { PATH: process.env.PATH, KUBECONFIG: this.client.kubeconfig(user) };
    const child = daemon(file!, [...before, 'serve', ...flags], join(this.client.dir, 'guard.log'), env);
    const replica = { port, healthPort, child };
    this.replicas.push(replica);
    return replica;
  }

  /** Like a Service, the relay sends connections to a replica only once it is ready. */
  async add(user?: string): Promise<Replica> {
    const replica = await this.spawn(user);
    await until('a replica', async () => (await health(replica, 'readyz')).status === 200).catch((error) => {
      throw new Error(`${error.message}:\n${guardLog(this.client).slice(-2000)}`);
    });
    this.#relay?.targets.push(replica.port);
    return replica;
  }

  async remove(replica: Replica, signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.replicas = this.replicas.filter((other) => other !== replica);
    if (this.#relay) this.#relay.targets = this.#relay.targets.filter((port) => port !== replica.port);
    await stop(replica.child, signal);
  }

  async removeAll(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => this.remove(replica)));
  }

  /** Sends all further reviews to these replicas, in turn. */
  async route(replicas: Replica[]): Promise<void> {
    this.#relay!.targets = replicas.map(({ port }) => port);
    this.dropConnections();
    await this.inEffect();
  }

  /** Makes the API server shake hands again, so that it has to trust today's certificate. */
  dropConnections(): void {
    this.#relay?.reset();
  }

  async metric(series: RegExp): Promise<number> {
    const pages = await Promise.all(this.replicas.map((replica) => health(replica, 'metrics')));
    return sumOf(pages.map(({ text }) => text).join('\n'), series);
  }

  async stop(): Promise<void> {
    await this.removeAll();
    this.#relay?.stop();
  }
}
