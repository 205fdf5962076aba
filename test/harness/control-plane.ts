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
/** What a node runs. Kubernetes' built-in roles cover them. */
export const KUBELET = 'system:node:node';
export const SCHEDULER = 'system:kube-scheduler';
export const PROXY = 'system:kube-proxy';
const GROUPS: Record<string, string> = { [ROOT_USER]: 'system:masters', [KUBELET]: 'system:nodes' };
export const SERVICE_RANGE = '10.0.0.0/16';
const KUBERNETES_SERVICE = '10.0.0.1';
const CONTROLLERS = 'namespace,garbagecollector,serviceaccount,pvc-protection,clusterrole-aggregation';

/** The namespace whose service accounts' writes go into the audit log whole. */
export const RECORDED = 'recorded';

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', users: ['carol'], verbs: ['create'] },
    {
      level: 'Request',
      userGroups: [`system:serviceaccounts:${RECORDED}`],
      verbs: ['create', 'update', 'patch', 'delete'],
    },
  ],
};

/** A network namespace in which pods run, and the control plane with them. */
export interface PodNetwork {
  /** Where pods reach the API server. */
  address: string;
  /** The command that runs another inside. */
  enter: string[];
  /** Makes a port of its loopback reachable on ours. */
  expose: (port: number) => Promise<void>;
}

/** etcd, kube-apiserver and kube-controller-manager on loopback, with their files in one temporary folder. */
export class ControlPlane {
  readonly dir = mkdtempSync(join(tmpdir(), 'helm-guard-plane-'));
  readonly client = new Client(this.dir);
  port = 0;
  #network?: PodNetwork;
  #etcdUrl = '';
  #etcd?: ChildProcess;
  #apiServer?: ChildProcess;
  #controllers?: ChildProcess;
  readonly #remove = () => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });

  static async start(options: { controllers?: boolean; network?: PodNetwork } = {}): Promise<ControlPlane> {
    const { controllers = true, network } = options;
    const plane = new ControlPlane();
    plane.#network = network;
    process.once('exit', plane.#remove);
    await plane.#writeCredentials();
    await network?.expose(plane.port);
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
      'service-cluster-ip-range': SERVICE_RANGE,
      'allow-privileged': true,
      'audit-policy-file': file('audit.json'),
      'audit-log-path': file('audit.log'),
      ...(this.#network && {
        'bind-address': '0.0.0.0',
        'advertise-address': this.#network.address,
        'endpoint-reconciler-type': 'lease',
        'authorization-mode': 'Node,RBAC',
        'kubelet-preferred-address-types': 'InternalIP',
      }),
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
    const [program, ...rest] = [...(this.#network?.enter ?? []), file, ...args];
    return daemon(program!, rest, join(this.dir, `${name}.log`), { GOGC: process.env.GOGC });
  }

  async #writeCredentials(): Promise<void> {
    this.port = await freePort();
    const authority = await createAuthority(Date.now());
    const leaf = await issueLeaf(authority, ['127.0.0.1', KUBERNETES_SERVICE], Date.now());
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const users = [...PEOPLE, ROOT_USER, CONTROLLER_MANAGER, KUBELET, SCHEDULER, PROXY].map((name) => ({
      name,
      token: randomUUID(),
    }));
    const files = {
      'ca.crt': authority.cert,
      'tls.crt': leaf.cert,
      'tls.key': leaf.key,
      'signing.key': privateKey.export({ type: 'sec1', format: 'pem' }),
      'audit.json': JSON.stringify(AUDIT_POLICY),
      server: `https://127.0.0.1:${this.port}`,
      'tokens.csv': users
        .map(({ name, token }) => `${token},${name},${name},${GROUPS[name] ?? 'people'}\n`)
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
      controllers: this.#network ? '*' : CONTROLLERS,
      'root-ca-file': join(this.dir, 'ca.crt'),
      'use-service-account-credentials': true,
      'leader-elect': false,
      'secure-port': 0,
    });
  }
}
