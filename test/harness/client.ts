import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeObject } from '../../src/helm/object.js';
import { Kube, type Call, type List } from '../../src/kube/client.js';
import { Connection } from '../../src/kube/connection.js';
import { pathOf } from '../../src/kube/paths.js';
import { HOME } from './chart.js';
import { run, type Command, type RunOptions } from './processes.js';
import { helmOf, ROOT, tool, type Major } from './tools.js';

export const CLI = join(ROOT, 'dist/cli/main.js');

export interface As extends RunOptions {
  user?: string;
}

/** Reaches the control plane whose files are in `dir`, and never another: nothing ambient is passed on. */
export class Client {
  readonly dir: string;
  readonly #apis = new Map<string, Kube>();

  constructor(dir: string) {
    this.dir = dir;
  }

  get api(): Kube {
    return this.apiAs('admin');
  }

  apiAs(user: string): Kube {
    if (!this.#apis.has(user))
      this.#apis.set(user, new Kube(new Connection({ kubeconfig: this.kubeconfig(user) }), 30_000));
    return this.#apis.get(user)!;
  }

  async list<T = KubeObject>(path: string, call?: Call): Promise<T[]> {
    return (await this.api.call<List<T>>('GET', path, call)).items ?? [];
  }

  leases(): Promise<KubeObject[]> {
    return this.list(pathOf('coordination.k8s.io/v1', 'leases', HOME));
  }

  kubeconfig(user: string): string {
    return join(this.dir, `${user.replaceAll(':', '-')}.kubeconfig`);
  }

  tokenOf(user: string): string {
    return JSON.parse(readFileSync(this.kubeconfig(user), 'utf8')).users[0].user.token;
  }

  addUser(name: string, token: string, server = readFileSync(join(this.dir, 'server'), 'utf8')): string {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(this.dir, 'ca.crt') } }],
      users: [{ name, user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: name } }],
      'current-context': 'test',
    };
    writeFileSync(this.kubeconfig(name), JSON.stringify(config), { mode: 0o600 });
    return name;
  }

  /** A service account's token, which the API server honours for as long as `bound` exists. */
  async token(namespace: string, account: string, bound?: { kind: string; name: string }): Promise<string> {
    const path = `${pathOf('v1', 'serviceaccounts', namespace, account)}/token`;
    const spec = { expirationSeconds: 86_400, boundObjectRef: bound && { apiVersion: 'v1', ...bound } };
    return (await this.api.call<{ status: { token: string } }>('POST', path, { body: { spec } })).status
      .token;
  }

  run(file: string, args: string[], { user = 'admin', env, ...options }: As = {}): Command {
    const { PATH, GOGC } = process.env;
    const own = { PATH, GOGC, HOME: this.dir, KUBECONFIG: this.kubeconfig(user) };
    return run(file, args, { ...options, env: { ...own, ...env } });
  }

  helm(major: Major, args: string[], as?: As): Command {
    return this.run(helmOf(major), args, as);
  }

  kubectl(args: string[], as?: As): Command {
    return this.run(tool('kubectl'), args, as);
  }

  cli(major: Major, args: string[], as: As = {}): Command {
    return this.run(process.execPath, [CLI, ...args], { ...as, env: { HELM_BIN: helmOf(major), ...as.env } });
  }
}
