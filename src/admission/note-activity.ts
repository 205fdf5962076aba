import type { Cluster } from '../cluster/cluster.js';
import type { StoredLock } from '../cluster/leases.js';
import { releaseKey } from '../helm/record.js';
import { change, isHolder, type Run } from '../lock/state.js';
import { CLEANUP_TIME, activityInterval } from '../lock/timers.js';

/** Notes in the lock that a run is still sending requests for objects. */
export type NoteActivity = (stored: StoredLock, run: Run) => void;

export function noteActivityIn({ leases, policies }: Pick<Cluster, 'leases' | 'policies'>): NoteActivity {
  const noting = new Set<string>();
  return (stored, run) => {
    const [now, key] = [Date.now(), releaseKey(stored.id)];
    const allowed = isHolder(run) ? policies.cached(stored.id.namespace).staleAfter : CLEANUP_TIME;
    if (now - run.seen < activityInterval(allowed) || noting.has(key)) return;
    noting.add(key);
    const until = isHolder(run) ? undefined : now + CLEANUP_TIME;
    void leases
      .swap(stored, change(stored.lock, run, { seen: now, until }))
      // A lost note is made up for by the run's next request.
      .catch(() => undefined)
      .finally(() => noting.delete(key));
  };
}
