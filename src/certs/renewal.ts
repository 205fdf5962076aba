import {
  BACKDATE,
  createAuthority,
  isDue,
  isKeyPair,
  issueLeaf,
  validity,
  type KeyPair,
} from './authority.js';
import { hostsOf, nextBundle, trusts } from './bundle.js';
import type { TlsStore } from './tls-store.js';
import type { WebhookConfiguration } from '../cluster/configurations.js';
import { INSTALLATION, type Settings } from '../policy/settings.js';
import { WorkQueue } from '../controllers/work-queue.js';

const CA_SECRET = `${INSTALLATION}-ca`;
/** How long a replaced authority stays trusted, for replicas that still serve its leaves. */
const OVERLAP = 600_000;
/** How long a new authority is in the bundle before we use it, since each API server learns of it late. */
const PROPAGATION = 3000;
const RECHECK = 60_000;

/** The certificate to serve next. `source` changes whenever a new one is needed. */
interface Candidate {
  leaf: KeyPair;
  source: string;
  trustedSince?: number;
}

/** Keeps a certificate to serve and the webhooks' `caBundle` in step. Replicas need no leader for it. */
export class Certificates {
  leaf?: KeyPair;
  /** Why the API server would not accept our certificate. */
  obstacle: string | undefined = 'no certificate yet';
  readonly #onLeaf: () => void;
  readonly #store: TlsStore;
  readonly #settings: () => Settings;
  readonly #queue: WorkQueue<undefined>;
  #candidate?: Candidate;

  constructor(
    store: TlsStore,
    settings: () => Settings,
    onLeaf: () => void,
    onError: (error: unknown) => void,
  ) {
    this.#store = store;
    this.#settings = settings;
    this.#onLeaf = onLeaf;
    this.#queue = new WorkQueue(1, () => this.#reconcile(), onError);
  }

  enqueue(): void {
    this.#queue.add('', undefined);
  }

  stop(): void {
    this.#queue.stop();
  }

  async #reconcile(): Promise<number> {
    const configurations = await this.#store.configurations();
    const clients = configurations.flatMap(({ webhooks = [] }) =>
      webhooks.map((webhook) => webhook.clientConfig),
    );
    const [owner] = configurations;
    if (!owner) {
      this.obstacle = `there is no webhook configuration named ${INSTALLATION}`;
      return RECHECK;
    }
    const { source, secretName } = this.#settings().certificates;
    const hosts = [...new Set(clients.flatMap(hostsOf))].toSorted();
    const authorities =
      source === 'self' ? await this.#ownAuthority(hosts, owner) : await this.#supplied(secretName);
    if (authorities === undefined || !this.#candidate) return 100;
    if (source !== 'cert-manager' && authorities && (await this.#publish(configurations, authorities)))
      return 100;

    const now = Date.now();
    // A supplied certificate may hang from intermediates, so it is enough that its bundle is there.
    const trusted = (leaf: KeyPair): boolean =>
      clients.every(({ caBundle }) =>
        source === 'self' ? trusts(caBundle, leaf.cert, now) : !!caBundle && validity(leaf.cert).to > now,
      );
    const candidate = this.#candidate;
    const wait = this.#serveWhenTrusted(candidate, trusted, now);
    if (wait > 0) return wait;
    this.obstacle =
      this.leaf && trusted(this.leaf) ? undefined : 'the certificate has expired, or is not in the caBundle';
    return Math.max(1000, Math.min(RECHECK, (validity(authorities || candidate.leaf.cert).to - now) / 10));
  }

  /** Starts to serve the candidate once every API server can know its authority. Gives the time until then. */
  #serveWhenTrusted(candidate: Candidate, trusted: (leaf: KeyPair) => boolean, now: number): number {
    if (candidate.leaf === this.leaf || !trusted(candidate.leaf)) return 0;
    candidate.trustedSince ??= now;
    const wait = this.leaf && trusted(this.leaf) ? candidate.trustedSince + PROPAGATION - now : 0;
    if (wait > 0) return wait;
    this.leaf = candidate.leaf;
    this.#onLeaf();
    return 0;
  }

  /** Gives the authority's certificate, or nothing if its Secret had to be written first. */
  async #ownAuthority(hosts: string[], owner: WebhookConfiguration): Promise<string | undefined> {
    const now = Date.now();
    const authority = await this.#store.secret(CA_SECRET);
    if (!authority || !isKeyPair(authority) || isDue(authority.cert, now)) {
      await this.#store.saveSecret(CA_SECRET, await createAuthority(now), authority, owner);
      return undefined;
    }
    const source = `${authority.cert}${hosts.join()}`;
    if (this.#candidate?.source !== source || isDue(this.#candidate.leaf.cert, now)) {
      this.#candidate = { source, leaf: await issueLeaf(authority, hosts, now) };
    }
    return authority.cert;
  }

  async #supplied(name: string): Promise<string> {
    const secret = await this.#store.secret(name);
    if (!secret || !isKeyPair(secret))
      throw new Error(`the Secret ${name} needs a matching tls.crt and tls.key`);
    const { cert, key, ca } = secret;
    if (this.#candidate?.source !== cert) this.#candidate = { source: cert, leaf: { cert, key } };
    return ca;
  }

  /** Says whether it wrote anything, in which case the configurations must be read again. */
  async #publish(configurations: WebhookConfiguration[], authorities: string): Promise<boolean> {
    const young = Date.now() - validity(authorities).from < BACKDATE + OVERLAP;
    const overlap =
      young ||
      this.#candidate?.leaf !== this.leaf ||
      Date.now() - (this.#candidate?.trustedSince ?? 0) < OVERLAP;
    let wrote = false;
    for (const configuration of configurations) {
      const bundles = (configuration.webhooks ?? []).map(({ clientConfig }) =>
        nextBundle(clientConfig.caBundle, authorities, overlap),
      );
      if (!bundles.some(Boolean)) continue;
      await this.#store.setBundles(configuration, bundles);
      wrote = true;
    }
    return wrote;
  }
}
