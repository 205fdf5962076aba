import { readFile } from 'node:fs/promises';
import type { Agent, RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { ExecPlugin } from './exec-plugin.js';
import { loadAccess, type Access, type ClusterChoice } from './kubeconfig.js';
import { proxyFor } from './proxy.js';

export type { ClusterChoice };

/** Token files are read again, and a plugin's credential is checked for expiry, after this long. */
const CREDENTIALS_TTL = 30_000;
/** A request's deadline cannot interrupt a tunnel that is still being opened. */
const TUNNEL_TIMEOUT = 20_000;

/** Where the API server is and how to prove who we are, over connections that are kept alive. */
export class Connection {
  readonly server: URL;
  readonly namespace: string;
  readonly #choice: ClusterChoice;
  readonly #proxy?: string;
  readonly #plugin = new ExecPlugin();
  #access: Access;
  #config = new KubeConfig();
  #options?: Promise<RequestOptions>;
  #expires = 0;
  #pool?: { agent: Agent; identity: string };

  /** HTTPS_PROXY and NO_PROXY are read from `proxyEnv` alone, so a proxy injected into a pod has no effect. */
  constructor(choice: ClusterChoice, proxyEnv: NodeJS.ProcessEnv = {}) {
    this.#access = loadAccess(choice);
    const { context, cluster, namespace } = this.#access;
    this.#choice = { ...choice, context };
    this.server = new URL(cluster.server);
    this.namespace = namespace;
    this.#proxy = cluster.proxyUrl || proxyFor(this.server, proxyEnv);
  }

  /** The token that the credential plugin gave, if there is a plugin. */
  async pluginToken(): Promise<string | undefined> {
    const { exec, cluster } = this.#access;
    return exec && (await this.#plugin.credential(exec, cluster)).token;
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
    this.#access = loadAccess(this.#choice);
    this.#config = new KubeConfig();
    this.#plugin.forget();
    this.#expires = 0;
  }

  /** When one connection has gone silent, the idle ones most likely have too. */
  dropIdle(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  async #currentUser(): Promise<User> {
    const { user, tokenFile, exec, cluster } = this.#access;
    if (tokenFile) {
      const token = await readFile(tokenFile, 'utf8').catch((error: unknown) => {
        if (!user.token) throw error;
        return user.token;
      });
      return { ...user, token: token.trim() };
    }
    if (!exec) return user;
    const { token, clientCertificateData, clientKeyData } = await this.#plugin.credential(exec, cluster);
    const encode = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
    return { ...user, token, certData: encode(clientCertificateData), keyData: encode(clientKeyData) };
  }

  async #authenticate(): Promise<RequestOptions> {
    const { cluster, impersonation } = this.#access;
    const user = await this.#currentUser();
    const options: RequestOptions = {
      headers: { ...impersonation },
      timeout: this.#proxy ? TUNNEL_TIMEOUT : undefined,
    };
    this.#config.loadFromClusterAndUser({ ...cluster, proxyUrl: this.#proxy }, user);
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
