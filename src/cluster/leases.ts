import { LRUCache } from 'lru-cache';
import type { KubeObject } from '../helm/object.js';
import { ownerKey, type Owner } from '../helm/ownership.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import { ignoring, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { sharedRead } from '../kube/shared-read.js';
import { Store, type WatchTarget } from '../kube/watch.js';
import { describeCaller, shortHash } from '../lock/caller.js';
import { decodeLock, encodeLock } from '../lock/codec.js';
import { holderOf, isEmpty, isHolder, NO_LOCK, type Lock } from '../lock/state.js';
import { CONFIRMED_TIME } from '../lock/timers.js';

/** The label's value is the version of the annotation's format. */
const LOCK_KEY = 'helm-guard.io/lock';
const FORMAT = '1';
const CALLER_PREFIX = 'caller.helm-guard.io/';
const AMEND_TRIES = 5;

/** A release's lock as it was read. `version` is absent when no Lease exists. */
export interface StoredLock {
  id: ReleaseId;
  lock: Lock;
  version?: { uid?: string; resourceVersion?: string };
}

/** The release as its objects name it. */
export function ownerOfLock({ id, lock }: StoredLock): Owner {
  return { namespace: lock.target ?? id.namespace, name: id.name };
}

function leaseName(id: ReleaseId): string {
  return `${id.name.replaceAll('.', '-')}-${shortHash(releaseKey(id))}`;
}

function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): StoredLock['version'] {
  return { uid, resourceVersion };
}

function callersOf({ runs }: Lock): string[] {
  return [...new Set(runs.flatMap(({ caller }) => caller?.id ?? []))];
}

/** A Lease that names no release is ignored. The release's next operation overwrites it. */
function readLease(lease: KubeObject): StoredLock | undefined {
  const decoded = decodeLock(lease.metadata.annotations?.[LOCK_KEY]);
  return decoded && leaseName(decoded.id) === lease.metadata.name
    ? { ...decoded, version: versionOf(lease) }
    : undefined;
}

function toLease({ id, version }: StoredLock, lock: Lock): object {
  const callers = Object.fromEntries(callersOf(lock).map((caller) => [CALLER_PREFIX + caller, '']));
  const holder = holderOf(lock);
  return {
    metadata: {
      name: leaseName(id),
      ...version,
      labels: { [LOCK_KEY]: FORMAT, ...callers },
      annotations: { [LOCK_KEY]: encodeLock(id, lock) },
    },
    spec: { holderIdentity: holder && describeCaller(holder.caller) },
  };
}

/** One Lease for each release that has an open operation, or a run to remember. */
export class Leases {
  readonly store: Store<KubeObject, StoredLock>;
  readonly target: WatchTarget;
  /** The locks that mention a caller, read from the API server. */
  readonly involving: (callerId: string) => Promise<StoredLock[]>;
  readonly #kube: Kube;
  /** The cached locks by owner and by caller. An owner's key has a slash, and a caller's has none. */
  readonly #index = new Map<string, StoredLock[]>();
  readonly #amendments = new Map<string, { id: ReleaseId; changes: ((lock: Lock) => Lock)[] }>();
  /** The locks that were read from or written to the API server a moment ago, with when that was asked. */
  readonly #confirmed = new LRUCache<string, { stored: StoredLock; at: number }>({ max: 100 });
  readonly #flush = sharedRead((key) => this.#storeAmendments(key));

  constructor(kube: Kube, namespace: string, onChange: (id: ReleaseId) => void) {
    this.#kube = kube;
    const path = pathOf('coordination.k8s.io/v1', 'leases', namespace);
    this.target = { path, query: { labelSelector: LOCK_KEY } };
    this.involving = sharedRead((callerId) => this.#list(CALLER_PREFIX + callerId));
    this.store = new Store(readLease, (now, before) => {
      if (before) this.#reindex(before, (locks) => locks.filter((lock) => lock !== before));
      if (now) this.#reindex(now, (locks) => [...locks, now]);
      const changed = now ?? before;
      if (changed) onChange(changed.id);
    });
  }

  cached(id: ReleaseId): StoredLock {
    return this.store.get(leaseName(id)) ?? { id, lock: NO_LOCK };
  }

  cachedFor(owner: Owner): StoredLock[] {
    return this.#index.get(ownerKey(owner)) ?? [];
  }

  cachedInvolving(callerId: string): StoredLock[] {
    return this.#index.get(callerId) ?? [];
  }

  /** The locks that the API server confirmed a moment ago, if the cache knows of no other run in them. */
  justConfirmed(): StoredLock[] {
    const fresh = [...this.#confirmed.values()].filter(({ at }) => Date.now() - at < CONFIRMED_TIME);
    return fresh.map(({ stored }) => stored).filter(({ id }) => this.cached(id).lock.runs.every(isHolder));
  }

  /** Every lock, read from the API server. */
  all(): Promise<StoredLock[]> {
    return this.#list(LOCK_KEY);
  }

  async read(id: ReleaseId): Promise<StoredLock> {
    const at = Date.now();
    const lease = await this.#kube.find(`${this.target.path}/${leaseName(id)}`);
    return this.#confirm(
      (lease && readLease(lease)) ?? { id, lock: NO_LOCK, version: lease && versionOf(lease) },
      at,
    );
  }

  /** Compare-and-swap. Gives nothing if the Lease has changed since `from` was read. */
  async swap(from: StoredLock, lock: Lock): Promise<StoredLock | undefined> {
    const { id, version } = from;
    const path = `${this.target.path}/${leaseName(id)}`;
    if (isEmpty(lock)) {
      if (!version) return { id, lock };
      const body = { preconditions: version };
      return (await this.#kube.call('DELETE', path, { body }).catch(ignoring(404, 409))) && { id, lock };
    }
    // An update names the UID, since the API server would otherwise create a Lease that was deleted.
    const [body, at] = [toLease(from, lock), Date.now()];
    const written = version
      ? await this.#kube.call('PUT', path, { body }).catch(ignoring(404, 409))
      : await this.#kube.call('POST', this.target.path, { body }).catch(ignoring(409));
    return written && this.#confirm({ id, lock, version: versionOf(written) }, at);
  }

  /** Applies a change to whatever the lock is now. Changes that arrive together are stored in one write. */
  amend(id: ReleaseId, change: (lock: Lock) => Lock): Promise<void> {
    const key = releaseKey(id);
    const pending = this.#amendments.get(key) ?? { id, changes: [] };
    pending.changes.push(change);
    this.#amendments.set(key, pending);
    return this.#flush(key);
  }

  async #list(labelSelector: string): Promise<StoredLock[]> {
    const at = Date.now();
    const leases: KubeObject[] = [];
    for await (const lease of this.#kube.list(this.target.path, { query: { labelSelector } }))
      leases.push(lease);
    return leases.flatMap((lease) => readLease(lease) ?? []).map((stored) => this.#confirm(stored, at));
  }

  #confirm(stored: StoredLock, at: number): StoredLock {
    this.#confirmed.set(releaseKey(stored.id), { stored, at });
    return stored;
  }

  async #storeAmendments(key: string): Promise<void> {
    const pending = this.#amendments.get(key);
    this.#amendments.delete(key);
    for (let tries = 0; pending && tries < AMEND_TRIES; tries++) {
      const stored = await this.read(pending.id);
      const amended = pending.changes.reduce((lock, change) => change(lock), stored.lock);
      if (await this.swap(stored, amended)) return;
    }
  }

  #reindex(stored: StoredLock, change: (locks: StoredLock[]) => StoredLock[]): void {
    for (const key of [ownerKey(ownerOfLock(stored)), ...callersOf(stored.lock)]) {
      const locks = change(this.#index.get(key) ?? []);
      if (locks.length) this.#index.set(key, locks);
      else this.#index.delete(key);
    }
  }
}
