import pLimit from 'p-limit';
import type { Metadata } from '../helm/object.js';
import type { ReleaseId } from '../helm/record.js';
import type { Adoption } from '../cluster/adopter.js';
import type { Cluster } from '../cluster/cluster.js';
import { CONCURRENCY, type Live } from '../cluster/objects.js';
import { Owners } from '../cluster/owners.js';
import { adoptionPatch } from '../mutators/adopt.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { isAdoptable } from '../policy/adoptable.js';
import type { Audit } from '../findings/finding.js';
import { WorkQueue } from './work-queue.js';

/** Catches objects that were written while no replica answered. */
const RESYNC = 600_000;
/** The queue's key for cluster-scoped objects. */
const CLUSTER = '';

/** Adopts the objects that were there before the policy. */
export class Sweep {
  readonly #cluster: Cluster;
  readonly #audit: Audit;
  readonly #onAdopted: () => void;
  readonly #queue: WorkQueue<string>;

  constructor(
    cluster: Cluster,
    audit: Audit,
    onAdopted: () => void,
    onError: (error: unknown, namespace: string) => void,
  ) {
    this.#cluster = cluster;
    this.#audit = audit;
    this.#onAdopted = onAdopted;
    this.#queue = new WorkQueue(3, (namespace) => this.#sweep(namespace), onError);
  }

  /** A namespace's policy has changed. */
  enqueue(namespace: string, delay = Math.random() * 200): void {
    if (!this.#adopts(namespace)) return;
    this.#queue.add(namespace, namespace, delay);
    const { clusterRules } = this.#cluster.policies.settings;
    if (clusterRules.some(({ release }) => release.namespace === namespace))
      this.#queue.add(CLUSTER, CLUSTER, delay);
  }

  enqueueAll(): void {
    for (const { name } of this.#cluster.policies.namespaces.values()) this.enqueue(name);
  }

  /** A release that has been uninstalled or upgraded may have left orphans, or hooks that a rule names. */
  enqueueRelease(id: ReleaseId): void {
    const status = this.#cluster.records.cachedHead(id)?.status ?? 'uninstalled';
    const { adopt, rules } = this.#cluster.policies.cached(id.namespace);
    if ((adopt === 'orphaned' || rules.length) && (status === 'uninstalled' || status === 'deployed'))
      this.enqueue(id.namespace, 1000);
  }

  stop(): void {
    this.#queue.stop();
  }

  #adopts(namespace: string): boolean {
    const { policies } = this.#cluster;
    const { adopt, mode } = policies.cached(namespace);
    const entry = policies.namespaces.get(namespace);
    return adopt !== 'never' && mode !== 'off' && entry !== undefined && !entry.metadata.deletionTimestamp;
  }

  async #sweep(key: string): Promise<number | undefined> {
    const { adopter, policies, records } = this.#cluster;
    if (key === CLUSTER ? !policies.settings.clusterRules.length : !this.#adopts(key)) return undefined;
    const namespace = key || undefined;
    const owners = new Owners(records);
    const limit = pLimit(CONCURRENCY);
    const failures: unknown[] = [];
    const adoptions: Promise<unknown>[] = [];
    const fail = (error: unknown): number => failures.push(error);
    const kinds = (await adopter.kinds(namespace)).filter((kind) => isAdoptable(policies.settings, kind));
    await adopter
      .visit(kinds, namespace, async (live) => {
        if (!(await adopter.decide(live.ref, live.resource, live.object.metadata, owners))) return;
        adoptions.push(limit(() => this.#adopt(live)).catch(fail));
      })
      .catch(fail);
    await Promise.all(adoptions);
    if (failures.length) throw failures[0];
    return RESYNC;
  }

  async #adopt(live: Live): Promise<void> {
    const { adopter, objects, records } = this.#cluster;
    const { ref, resource, object } = live;
    let adoption: Adoption | undefined;
    const decide = async (metadata: Metadata): Promise<Patch> => {
      // The owner is looked up afresh: it may have been installed since the sweep began.
      adoption = await adopter.decide(ref, resource, metadata, new Owners(records));
      return adoption?.policy.mode === 'enforce'
        ? adoptionPatch(metadata, adoption.release, adoption.handover)
        : [];
    };
    const changed = await objects.amend(live, decide);
    if (changed) this.#onAdopted();
    if (!adoption || (!changed && adoption.policy.mode === 'enforce')) return;
    const subject = { ...ref, uid: object.metadata.uid };
    this.#audit(
      { code: 'ObjectAdopted', object: ref, release: adoption.release },
      { mode: adoption.policy.mode, subject },
    );
  }
}
