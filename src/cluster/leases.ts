import type { KubeObject } from '../helm/object.js';
import { ownerKey, type Owner } from '../helm/ownership.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import { describeCaller, shortHash } from '../lock/caller.js';
import type { LockStore, StoredLock } from '../admission/commit.js';
import { callersOf, isEmpty, NO_LOCK, type Lock } from '../lock/state.js';
import { ignoring, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { sharedRead } from '../kube/shared-read.js';
import { Store, type WatchTarget } from '../kube/watch.js';

/** The label's value is the version of the annotation's format. */
const LOCK_KEY = 'helm-guard.io/lock';
const FORMAT = '1';
const CALLER_PREFIX = 'caller.helm-guard.io/';

export interface ReleaseLock extends StoredLock {
  id: ReleaseId;
}

/** The release as its objects name it. */
export function ownerOfLock({ id, lock }: ReleaseLock): Owner {
  return { namespace: lock.target ?? id.namespace, name: id.name };
}

function leaseName(id: ReleaseId): string {
  return `${id.name.replaceAll('.', '-')}-${shortHash(releaseKey(id))}`;
}

function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): StoredLock['version'] {
  return { uid, resourceVersion };
}

function readLease(lease: KubeObject): ReleaseLock | undefined {
  try {
    const { release, ...lock } = JSON.parse(lease.metadata.annotations?.[LOCK_KEY] ?? '') as Lock & {
      release: ReleaseId;
    };
    if (leaseName(release) !== lease.metadata.name) return undefined;
    return { id: release, lock: { ...NO_LOCK, ...lock }, version: versionOf(lease) };
  } catch {
    // The records are the truth, so a Lease that was edited by hand can be treated as empty.
    return undefined;
  }
}

function toLease(id: ReleaseId, lock: Lock, version: StoredLock['version']): object {
  const callers = Object.fromEntries(callersOf(lock).map((caller) => [CALLER_PREFIX + caller, '']));
  return {
    metadata: {
      name: leaseName(id),
      ...version,
      labels: { [LOCK_KEY]: FORMAT, ...callers },
      annotations: { [LOCK_KEY]: JSON.stringify({ release: id, ...lock }) },
    },
    spec: { holderIdentity: lock.holder && describeCaller(lock.holder.caller) },
  };
}

/** One Lease per release with an open operation or a holder to remember. */
export class Leases implements LockStore {
  readonly store = new Store(readLease);
  readonly target: WatchTarget;
  /** The locks that mention a caller, read from the API server. */
  readonly involving: (callerId: string) => Promise<ReleaseLock[]>;
  onChange?: (id: ReleaseId) => void;
  readonly #kube: Kube;
  readonly #byOwner = new Map<string, ReleaseLock[]>();

  constructor(kube: Kube, namespace: string) {
    this.#kube = kube;
    this.target = {
      path: pathOf('coordination.k8s.io/v1', 'leases', namespace),
      query: { labelSelector: LOCK_KEY },
    };
    this.involving = sharedRead(async (callerId) => {
      const locks: ReleaseLock[] = [];
      for await (const lease of kube.list(this.target.path, {
        query: { labelSelector: CALLER_PREFIX + callerId },
      })) {
        const lock = readLease(lease);
        if (lock) locks.push(lock);
      }
      return locks;
    });
    this.store.onChange = (now, before) => {
      if (before) this.#reindex(before, (locks) => locks.filter((lock) => lock !== before));
      if (now) this.#reindex(now, (locks) => [...locks, now]);
      const changed = now ?? before;
      if (changed) this.onChange?.(changed.id);
    };
  }

  cached(id: ReleaseId): StoredLock {
    return this.store.get(leaseName(id)) ?? { lock: NO_LOCK };
  }

  cachedFor(owner: Owner): ReleaseLock[] {
    return this.#byOwner.get(ownerKey(owner)) ?? [];
  }

  async read(id: ReleaseId): Promise<StoredLock> {
    const lease = await this.#kube.find(`${this.target.path}/${leaseName(id)}`);
    return (lease && readLease(lease)) ?? { lock: NO_LOCK, version: lease && versionOf(lease) };
  }

  async swap(id: ReleaseId, { version }: StoredLock, lock: Lock): Promise<StoredLock | undefined> {
    const path = `${this.target.path}/${leaseName(id)}`;
    if (isEmpty(lock)) {
      if (!version) return { lock };
      const body = { preconditions: version };
      return (await this.#kube.call('DELETE', path, { body }).catch(ignoring(404, 409))) && { lock };
    }
    // An update names the UID, since the API server would otherwise create a Lease that was deleted.
    const body = toLease(id, lock, version);
    const written = version
      ? await this.#kube.call('PUT', path, { body }).catch(ignoring(404, 409))
      : await this.#kube.call('POST', this.target.path, { body }).catch(ignoring(409));
    return written && { lock, version: versionOf(written) };
  }

  #reindex(lock: ReleaseLock, change: (locks: ReleaseLock[]) => ReleaseLock[]): void {
    const key = ownerKey(ownerOfLock(lock));
    const locks = change(this.#byOwner.get(key) ?? []);
    if (locks.length) this.#byOwner.set(key, locks);
    else this.#byOwner.delete(key);
  }
}
