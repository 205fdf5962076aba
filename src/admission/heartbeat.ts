import { releaseKey } from '../helm/record.js';
import type { Leases, ReleaseLock } from '../cluster/leases.js';

/** Notes in the lock that its holder is still writing objects. Helm has no heartbeat of its own. */
export type Heartbeat = (stored: ReleaseLock, every: number) => void;

export function heartbeatTo(leases: Leases): Heartbeat {
  const beating = new Set<string>();
  return (stored, every) => {
    const { id, lock } = stored;
    const now = Date.now();
    if (!lock.holder || now - lock.holder.seen < every || beating.has(releaseKey(id))) return;
    beating.add(releaseKey(id));
    void leases
      .swap(id, stored, { ...lock, holder: { ...lock.holder, seen: now } })
      // A lost beat is made up for by the holder's next write.
      .catch(() => undefined)
      .finally(() => beating.delete(releaseKey(id)));
  };
}
