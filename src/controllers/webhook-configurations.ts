import { setTimeout as sleep } from 'node:timers/promises';
import {
  ownsFields,
  patchConfiguration,
  readWebhookConfigurations,
  type WebhookConfiguration,
} from '../cluster/configurations.js';
import type { Leases, StoredLock } from '../cluster/leases.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Policies } from '../cluster/policies.js';
import type { KubeObject } from '../helm/object.js';
import type { ReleaseId } from '../helm/record.js';
import { METADATA_LIST, Unavailable, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { sharedRead } from '../kube/shared-read.js';
import { Store, type WatchTarget } from '../kube/watch.js';
import { extraReviewsFor, isCovered, mergeExtraReviews, type ExtraReviews } from '../lock/extra-reviews.js';
import { mayRefuseUpgrades } from '../validators/protection.js';
import { configurationPatch, type Needs } from './webhook-rules.js';
import { WorkQueue } from './work-queue.js';

/** Secrets fall due with time alone. */
const RECHECK = 30_000;
/** Each change makes every API server compile the conditions again, so those that can wait are gathered. */
const GATHER = 1000;
/** An API server learns of a change through a watch, a moment after it is stored. */
const PROPAGATION = 100;
/** Time for a replica that listens to pass its readiness probe, and for every API server to reach it. */
const REACHABLE_AFTER = 15_000;
const CACHE_POLL = 25;
const WRITE_TRIES = 5;

/** Kubernetes keeps one APIService, named VERSION.GROUP, for each version of each group, also of a CRD's. */
function groupServedBy({ metadata: { name = '' } }: KubeObject): string {
  return name.slice(name.indexOf('.') + 1);
}

/** Keeps the rules and paths in the webhook configurations current. Replicas need no leader for it. */
export class WebhookConfigurations {
  readonly groupTarget: WatchTarget = {
    path: pathOf('apiregistration.k8s.io/v1', 'apiservices'),
    metadataOnly: true,
  };
  readonly groups = new Store(groupServedBy, () => this.enqueue());
  readonly #kube: Kube;
  readonly #leases: Leases;
  readonly #policies: Policies;
  readonly #cached: () => WebhookConfiguration[] | undefined;
  readonly #queue: WorkQueue<undefined>;
  readonly #write = sharedRead(() => this.#writeFromLive());
  readonly #started = Date.now();
  /** What the configurations were last seen to cover. */
  #published = mergeExtraReviews([]);
  #previousWebhooks: Needs['previousWebhooks'] = 'needed';

  /** `cached` gives the watched configurations, or nothing while the caches are filling. */
  constructor(
    { kube, leases, policies }: Pick<Cluster, 'kube' | 'leases' | 'policies'>,
    cached: () => WebhookConfiguration[] | undefined,
    onError: (error: unknown) => void,
  ) {
    this.#kube = kube;
    this.#leases = leases;
    this.#policies = policies;
    this.#cached = cached;
    this.#queue = new WorkQueue(1, () => this.#reconcile(), onError);
  }

  enqueue(): void {
    this.#queue.add('', undefined);
  }

  /** Called when this replica starts to answer reviews. */
  listening(): void {
    setTimeout(() => {
      this.#previousWebhooks = 'replaced';
      this.enqueue();
    }, REACHABLE_AFTER).unref();
  }

  /** More reviews are asked for at once. Fewer can wait. */
  lockChanged(id: ReleaseId): void {
    const covered = isCovered(extraReviewsFor(id, this.#leases.cached(id).lock), this.#published);
    this.#queue.add('', undefined, covered ? GATHER : 0);
  }

  stop(): void {
    this.#queue.stop();
  }

  /** Resolves once the API server sends the reviews that a lock needs. The lock must be stored already. */
  async requestReviews(reviews: ExtraReviews): Promise<void> {
    if (isCovered(reviews, this.#published)) return;
    await this.#write();
    await sleep(PROPAGATION);
  }

  #needsOf(locks: StoredLock[], groups: string[]): Needs {
    const names = this.#policies.namespaces.values().map(({ name }) => name);
    return {
      ...mergeExtraReviews(locks.map(({ id, lock }) => extraReviewsFor(id, lock))),
      groups: [...new Set(groups)].toSorted(),
      previousWebhooks: this.#previousWebhooks,
      protectedNamespaces: names.filter((name) => mayRefuseUpgrades(this.#policies.cached(name))).toSorted(),
    };
  }

  async #reconcile(): Promise<number> {
    const configurations = this.#cached();
    if (!configurations) return CACHE_POLL;
    const needs = this.#needsOf(this.#leases.store.values(), this.groups.values());
    const lacks = (configuration: WebhookConfiguration): boolean =>
      ownsFields(configuration) ||
      configurationPatch(configuration, needs, Date.now(), this.#started).length > 0;
    if (configurations.some(lacks)) await this.#write();
    else this.#published = needs;
    return RECHECK;
  }

  /** Reads the needs after the configurations, so that a replica whose caches lag cannot undo another's write. */
  async #writeFromLive(): Promise<void> {
    for (let tries = 0; tries < WRITE_TRIES; tries++) {
      const configurations = await readWebhookConfigurations(this.#kube);
      const needs = this.#needsOf(...(await Promise.all([this.#leases.all(), this.#liveGroups()])));
      const written = await Promise.all(
        configurations.map((configuration) => {
          const patch = configurationPatch(configuration, needs, Date.now(), this.#started);
          return patchConfiguration(this.#kube, configuration, patch);
        }),
      );
      if (written.includes(false)) continue;
      this.#published = needs;
      return;
    }
    throw new Unavailable('the webhook configurations keep changing');
  }

  async #liveGroups(): Promise<string[]> {
    const groups: string[] = [];
    for await (const service of this.#kube.list(this.groupTarget.path, { accept: METADATA_LIST }))
      groups.push(groupServedBy(service));
    return groups;
  }
}
