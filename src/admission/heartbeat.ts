import type { Cluster } from '../cluster/cluster.js';
import type { StoredLock } from '../cluster/leases.js';
import { releaseKey } from '../helm/record.js';
import { change, isHolder, type Run } from '../lock/state.js';
import { CLEANUP_TIME, heartbeatInterval } from '../lock/timers.js';

/** Notes in the lock that a run is still writing objects. Helm has no heartbeat of its own. */
export type Heartbeat = (stored: StoredLock, run: Run) => void;

export function heartbeatTo({ leases, policies }: Pick<Cluster, 'leases' | 'policies'>): Heartbeat {
  const beating = new Set<string>();
  return (stored, run) => {
    const [now, key] = [Date.now(), releaseKey(stored.id)];
    const allowed = isHolder(run) ? policies.cached(stored.id.namespace).staleAfter : CLEANUP_TIME;
    if (now - run.seen < heartbeatInterval(allowed) || beating.has(key)) return;
    beating.add(key);
    const until = isHolder(run) ? undefined : now + CLEANUP_TIME;
    void leases
      .swap(stored, change(stored.lock, run, { seen: now, until }))
      // A lost beat is made up for by the run's next write.
      .catch(() => undefined)
      .finally(() => beating.delete(key));
  };
}
