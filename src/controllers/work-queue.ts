import pLimit, { type LimitFunction } from 'p-limit';

/** Does one item's work, and gives the time until it should run again, if it should. */
export type Work<T> = (item: T) => Promise<number | undefined>;

interface Entry {
  timer?: NodeJS.Timeout;
  due: number;
  running: boolean;
  failures: number;
}

const MAX_RETRY_DELAY = 30_000;

/** Runs work per key, never twice at once, and retries failures with a growing delay. */
export class WorkQueue<T> {
  readonly #entries = new Map<string, Entry>();
  readonly #limit: LimitFunction;
  readonly #work: Work<T>;
  readonly #onError: (error: unknown, item: T) => void;
  #stopped = false;

  constructor(concurrency: number, work: Work<T>, onError: (error: unknown, item: T) => void) {
    this.#limit = pLimit(concurrency);
    this.#work = work;
    this.#onError = onError;
  }

  /** Schedules the item to run within `delay`. An earlier request stands. */
  add(key: string, item: T, delay = 0): void {
    const entry = this.#entries.get(key) ?? { due: Infinity, running: false, failures: 0 };
    const due = Date.now() + delay;
    if (this.#stopped || entry.due <= due) return;
    this.#entries.set(key, entry);
    entry.due = due;
    if (entry.running) return;
    clearTimeout(entry.timer);
    entry.timer = setTimeout(() => void this.#run(key, item, entry), delay).unref();
  }

  stop(): void {
    this.#stopped = true;
  }

  async #run(key: string, item: T, entry: Entry): Promise<void> {
    entry.running = true;
    let again: number | undefined;
    try {
      again = await this.#limit(() => {
        entry.due = Infinity;
        return this.#stopped ? undefined : this.#work(item);
      });
      entry.failures = 0;
    } catch (error) {
      if (!this.#stopped) this.#onError(error, item);
      again = Math.min(250 * 2 ** entry.failures++, MAX_RETRY_DELAY);
    }
    const delay = Math.min(again ?? Infinity, entry.due - Date.now());
    [entry.running, entry.due] = [false, Infinity];
    if (delay === Infinity) this.#entries.delete(key);
    else this.add(key, item, Math.max(0, delay));
  }
}
