import { setMaxListeners } from 'node:events';
import { DRIVERS, RECORD_SELECTOR } from '../helm/record.js';
import type { KubeObject } from '../helm/object.js';
import type { Cluster } from '../cluster/cluster.js';
import { pathOf } from '../kube/paths.js';
import { Watch, type Sink, type WatchTarget } from '../kube/watch.js';

/** Twice the life of a watch: one stalled connection is mended before readiness is lost. */
const MAX_AGE = 45_000;

/** The watches that feed the server's caches. */
export class Caches {
  readonly #cluster: Cluster;
  readonly #onError: (error: unknown, path: string) => void;
  readonly #watches: Watch[] = [];
  readonly #running = new AbortController();

  constructor(cluster: Cluster, onError: (error: unknown, path: string) => void) {
    this.#cluster = cluster;
    this.#onError = onError;
    setMaxListeners(0, this.#running.signal);
    const { policies, leases, records } = cluster;
    this.watch(policies.settingsTarget, policies.stored);
    this.watch(policies.namespaceTarget, policies.namespaces);
    this.watch(leases.target, leases.store);
    for (const driver of DRIVERS) {
      const target = {
        path: pathOf('v1', driver),
        query: { labelSelector: RECORD_SELECTOR },
        metadataOnly: true,
      };
      this.watch(target, records.index.sink(driver));
    }
  }

  watch(target: WatchTarget, sink: Sink<KubeObject>): void {
    const watch = new Watch(this.#cluster.kube, target, sink);
    this.#watches.push(watch);
    void watch.run(this.#running.signal, (error) => this.#onError(error, target.path));
  }

  get filled(): boolean {
    return this.#watches.every((watch) => watch.confirmed > 0);
  }

  /** How long ago the stalest cache was last known to be current. */
  get age(): number {
    return this.filled ? Date.now() - Math.min(...this.#watches.map((watch) => watch.confirmed)) : 0;
  }

  get obstacle(): string | undefined {
    if (!this.filled) return 'the caches are still filling';
    if (!this.#cluster.policies.loaded) return 'the helm-guard ConfigMap is missing or invalid';
    return this.age > MAX_AGE ? 'the API server has not been heard from' : undefined;
  }

  stop(): void {
    this.#running.abort();
  }
}
