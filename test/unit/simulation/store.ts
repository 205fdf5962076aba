import type { Stamps } from '../../../src/helm/payload.js';
import type { ReleaseId, Revision } from '../../../src/helm/record.js';
import type { StoredLock } from '../../../src/admission/commit.js';
import { isEmpty, NO_LOCK, type Lock } from '../../../src/lock/state.js';
import type { Clock } from './clock.js';

export const RELEASE: ReleaseId = { driver: 'secrets', namespace: 'apps', name: 'web' };

/** A release as Helm holds it in memory. */
export interface Draft {
  revision: number;
  status: string;
  stamps: Stamps;
}

export type Stored = Revision & Draft;

export interface Snapshot {
  at: number;
  /** In order of revision. */
  records: Stored[];
  lease: StoredLock;
}

/** What etcd holds of one release. Past states are kept for the caches to lag behind. */
export class Store {
  readonly #clock: Clock;
  readonly #states: Snapshot[];
  #version = 0;
  records: Stored[] = [];
  lease: StoredLock = { lock: NO_LOCK };

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#states = [{ at: -Infinity, records: this.records, lease: this.lease }];
  }

  get head(): Stored | undefined {
    return this.records.at(-1);
  }

  asOf(time: number): Snapshot {
    return this.#states.findLast((state) => state.at <= time)!;
  }

  get(revision: number): Stored | undefined {
    return this.records.find((record) => record.revision === revision);
  }

  put({ revision, status, stamps }: Draft): void {
    const resourceVersion = String(++this.#version);
    const written = Math.floor(this.#clock.now / 1000) * 1000;
    const { uid = resourceVersion, created = written } = this.get(revision) ?? {};
    const record = { revision, status, stamps, uid, resourceVersion, created, written, unlock: false };
    const others = this.records.filter((other) => other.revision !== revision);
    this.records = [...others, record].toSorted((a, b) => a.revision - b.revision);
    this.#commit();
  }

  remove(revision: number): void {
    this.records = this.records.filter((record) => record.revision !== revision);
    this.#commit();
  }

  /** As with a Lease, an empty lock is deleted, and the lock travels as JSON. */
  swap(from: StoredLock, to: Lock): StoredLock | undefined {
    if (isEmpty(to) && !from.version) return { lock: to };
    if (from.version?.resourceVersion !== this.lease.version?.resourceVersion) return undefined;
    const version = { resourceVersion: String(++this.#version) };
    this.lease = isEmpty(to) ? { lock: NO_LOCK } : { lock: JSON.parse(JSON.stringify(to)) as Lock, version };
    this.#commit();
    return this.lease;
  }

  #commit(): void {
    this.#states.push({ at: this.#clock.now, records: this.records, lease: this.lease });
  }
}
