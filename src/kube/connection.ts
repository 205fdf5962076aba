import { existsSync } from 'node:fs';
import type { Agent, RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

/** Credential plugins and token files are asked again after this long. */
const CREDENTIALS_TTL = 30_000;

/** Merges files as kubectl does: the first to define a name wins, and missing files are skipped. */
function loadConfig({ kubeconfig, context }: ClusterChoice): KubeConfig {
  const listed = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = kubeconfig ? [kubeconfig] : listed.filter((file) => existsSync(file));
  const config = new KubeConfig();
  if (files.length) {
    const parts = files.map((file) => {
      const part = new KubeConfig();
      part.loadFromFile(file);
      return part;
    });
    config.loadFromOptions({
      clusters: parts.flatMap((part) => part.clusters),
      users: parts.flatMap((part) => part.users),
      contexts: parts.flatMap((part) => part.contexts),
      currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  } else {
    throw new Error(`no cluster is configured: there is no kubeconfig at ${listed.join(', ')}`);
  }
  if (context) config.setCurrentContext(context);
  return config;
}

/** Where the API server is and how to prove who we are, over connections that are kept alive. */
export class Connection {
  readonly server: URL;
  readonly namespace: string;
  readonly #choice: ClusterChoice;
  #config: KubeConfig;
  #options?: Promise<RequestOptions>;
  #expires = 0;
  #pool?: { agent: Agent; identity: string };

  constructor(choice: ClusterChoice) {
    this.#config = loadConfig(choice);
    const context = this.#config.getCurrentContext();
    this.#choice = { ...choice, context };
    const cluster = this.#config.getCurrentCluster();
    if (!cluster)
      throw new Error(`no cluster is configured: the kubeconfig has no context "${context ?? ''}"`);
    this.server = new URL(cluster.server);
    this.namespace = this.#config.getContextObject(context)?.namespace || 'default';
  }

  options(): Promise<RequestOptions> {
    if (!this.#options || Date.now() > this.#expires) {
      this.#expires = Date.now() + CREDENTIALS_TTL;
      this.#options = this.#authenticate();
      this.#options.catch(() => (this.#expires = 0));
    }
    return this.#options;
  }

  /** After a 401: the token may have been rotated on disk. */
  reload(): void {
    this.#config = loadConfig(this.#choice);
    this.#expires = 0;
  }

  /** When one connection has gone silent, the idle ones most likely have too. */
  dropIdle(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  async #authenticate(): Promise<RequestOptions> {
    const options: RequestOptions = { headers: {} };
    await this.#config.applyToHTTPSOptions(options);
    const identity = `${String(options.ca)}${String(options.cert)}`;
    if (this.#pool?.identity !== identity) {
      // client-node makes a new agent each time, which would cost a TLS handshake per call.
      this.#pool = {
        agent: Object.assign(options.agent as Agent, { keepAlive: true, maxFreeSockets: 32 }),
        identity,
      };
    }
    const { protocol, hostname, port } = this.server;
    const { headers, auth } = options;
    return {
      protocol,
      hostname: hostname.replace(/^\[|\]$/g, ''),
      port,
      headers,
      auth,
      agent: this.#pool.agent,
    };
  }
}
