import type { Occurrence } from '../cluster/events.js';
import type { Leases } from '../cluster/leases.js';
import { lockOccurrence } from '../cluster/lock-events.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import { isHolder, type Run } from '../lock/state.js';
import { WorkQueue } from './work-queue.js';

/** An API server keeps an Event for an hour by default. */
const REPUBLISH = 1_200_000;

/** Most operations end while they are still noted as starting, and those make no Event. */
function lasts(run: Run): boolean {
  return isHolder(run) ? run.state === 'holding' : run.state !== 'cleaning';
}

/** Copies each lock that lasts into its release's namespace, for `helm-guard status`. */
export class LockPublisher {
  readonly #leases: Leases;
  readonly #publish: (occurrence: Occurrence) => void;
  readonly #queue: WorkQueue<ReleaseId>;
  readonly #published = new Map<string, { key: string; at: number }>();

  constructor(leases: Leases, publish: (occurrence: Occurrence) => void, onError: (error: unknown) => void) {
    this.#leases = leases;
    this.#publish = publish;
    this.#queue = new WorkQueue(1, async (id) => this.#look(id), onError);
  }

  enqueue(id: ReleaseId): void {
    const worthTelling = this.#published.has(releaseKey(id)) || this.#leases.cached(id).lock.runs.some(lasts);
    if (worthTelling) this.#queue.add(releaseKey(id), id);
  }

  stop(): void {
    this.#queue.stop();
  }

  #look(id: ReleaseId): number | undefined {
    const [{ lock }, now, last] = [this.#leases.cached(id), Date.now(), this.#published.get(releaseKey(id))];
    const occurrence = lockOccurrence(id, lock, now);
    if (last?.key === occurrence.key && now - last.at < REPUBLISH) return last.at + REPUBLISH - now;
    const lasting = lock.runs.some(lasts);
    // The last key is added so that a return to an earlier state within a minute is not dropped as a repeat.
    if (lasting || last) this.#publish({ ...occurrence, key: occurrence.key + (last?.key ?? '') });
    if (lasting) this.#published.set(releaseKey(id), { key: occurrence.key, at: now });
    else this.#published.delete(releaseKey(id));
    return lasting ? REPUBLISH : undefined;
  }
}
