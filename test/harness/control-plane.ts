import type { ChildProcess } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, issueLeaf } from '../../src/certs/authority.js';
import { pathOf } from '../../src/kube/paths.js';
import { Client } from './client.js';
import { daemon, freePort, stop, until } from './processes.js';
import { tool } from './tools.js';

/** Each may do anything through RBAC. None is in `system:masters`, which the API server exempts from its queues. */
export const PEOPLE = ['admin', 'alice', 'bob', 'carol', 'dave'];
/** It only grants the people their role. */
const ROOT_USER = 'root';
const CONTROLLER_MANAGER = 'system:kube-controller-manager';
const CONTROLLERS = 'namespace,garbagecollector,serviceaccount,pvc-protection,clusterrole-aggregation';

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', users: ['carol'], verbs: ['create'] }],
};

/** etcd, kube-apiserver and kube-controller-manager on loopback, with their files in one temporary folder. */
export class ControlPlane {
  readonly dir = mkdtempSync(join(tmpdir(), 'helm-guard-plane-'));
  readonly client = new Client(this.dir);
  port = 0;
  #etcdUrl = '';
  #etcd?: ChildProcess;
  #apiServer?: ChildProcess;
  #controllers?: ChildProcess;
  readonly #remove = () => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });

  static async start({ controllers = true } = {}): Promise<ControlPlane> {
    const plane = new ControlPlane();
    process.once('exit', plane.#remove);
    await plane.#writeCredentials();
    await plane.#startEtcd();
    await plane.startApiServer();
    await plane.#grantPeople();
    if (controllers) plane.#startControllers();
    return plane;
  }

  async startApiServer(): Promise<void> {
    const file = (name: string) => join(this.dir, name);
    this.#apiServer = this.#daemon(tool('kube_apiserver'), 'apiserver', {
      'etcd-servers': this.#etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': this.port,
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': file('tls.crt'),
      'tls-private-key-file': file('tls.key'),
      'token-auth-file': file('tokens.csv'),
      'authorization-mode': 'RBAC',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': file('signing.key'),
      'service-account-signing-key-file': file('signing.key'),
      'service-cluster-ip-range': '10.0.0.0/16',
      'allow-privileged': true,
      'audit-policy-file': file('audit.json'),
      'audit-log-path': file('audit.log'),
    });
    const ready = () => this.client.api.call('GET', '/readyz').catch((error) => error instanceof SyntaxError);
    // Its answer, "ok", is no JSON.
    await until('the API server', ready).catch((error) => {
      throw new Error(`${error.message}:\n${readFileSync(file('apiserver.log'), 'utf8').slice(-2000)}`);
    });
  }

  get apiServerPid(): number | undefined {
    return this.#apiServer?.pid;
  }

  killApiServer(): Promise<void> {
    return stop(this.#apiServer);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#controllers, this.#apiServer, this.#etcd].map((child) => stop(child)));
    process.off('exit', this.#remove);
    this.#remove();
  }

  #daemon(file: string, name: string, flags: Record<string, string | number | boolean>): ChildProcess {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    return daemon(file, args, join(this.dir, `${name}.log`));
  }

  async #writeCredentials(): Promise<void> {
    this.port = await freePort();
    const authority = await createAuthority(Date.now());
    const leaf = await issueLeaf(authority, ['127.0.0.1'], Date.now());
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const users = [...PEOPLE, ROOT_USER, CONTROLLER_MANAGER].map((name) => ({ name, token: randomUUID() }));
    const files = {
      'ca.crt': authority.cert,
      'tls.crt': leaf.cert,
      'tls.key': leaf.key,
      'signing.key': privateKey.export({ type: 'sec1', format: 'pem' }),
      'audit.json': JSON.stringify(AUDIT_POLICY),
      server: `https://127.0.0.1:${this.port}`,
      'tokens.csv': users
        .map(
          ({ name, token }) =>
            `${token},${name},${name},${name === ROOT_USER ? 'system:masters' : 'people'}\n`,
        )
        .join(''),
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(this.dir, name), text);
    for (const { name, token } of users) this.client.addUser(name, token);
  }

  async #grantPeople(): Promise<void> {
    const body = {
      metadata: { name: 'people' },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: PEOPLE.map((name) => ({ kind: 'User', name })),
    };
    const bindings = pathOf('rbac.authorization.k8s.io/v1', 'clusterrolebindings');
    await this.client.apiAs(ROOT_USER).call('POST', bindings, { body });
    await until('the role', () => this.client.api.call('GET', `${bindings}/people`));
  }

  async #startEtcd(): Promise<void> {
    this.#etcdUrl = `http://127.0.0.1:${await freePort()}`;
    const peer = `http://127.0.0.1:${await freePort()}`;
    this.#etcd = this.#daemon(tool('etcd'), 'etcd', {
      'data-dir': join(this.dir, 'etcd'),
      'listen-client-urls': this.#etcdUrl,
      'advertise-client-urls': this.#etcdUrl,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    });
  }

  #startControllers(): void {
    this.#controllers = this.#daemon(tool('kube_controller_manager'), 'controllers', {
      kubeconfig: this.client.kubeconfig(CONTROLLER_MANAGER),
      controllers: CONTROLLERS,
      'use-service-account-credentials': true,
      'leader-elect': false,
      'secure-port': 0,
    });
  }
}
