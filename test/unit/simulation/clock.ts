import { setImmediate as drain } from 'node:timers/promises';

/** Virtual time and seeded chance. One sleeper runs at a time, so a seed fixes the whole interleaving. */
export class Clock {
  now = Date.UTC(2025, 0, 1);
  #seed: number;
  #sleepers: { at: number; wake: () => void }[] = [];
  #errors: unknown[] = [];

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** Mulberry32. */
  random(): number {
    this.#seed = (this.#seed + 0x6d2b79f5) | 0;
    let t = Math.imul(this.#seed ^ (this.#seed >>> 15), 1 | this.#seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  upTo(limit: number): number {
    return Math.floor(this.random() * limit);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((wake) => {
      const at = this.now + ms;
      this.#sleepers.splice(this.#sleepers.findLastIndex((s) => s.at > at) + 1, 0, { at, wake });
    });
  }

  /** One way over the network. The long tail lets a whole review overtake another. */
  hop(): Promise<void> {
    return this.sleep(this.upTo(this.chance(0.1) ? 100 : 5));
  }

  spawn(task: () => Promise<void>): void {
    task().catch((error: unknown) => this.#errors.push(error));
  }

  /** Lets everything run until `task` has ended. */
  async run(task: () => Promise<unknown>): Promise<void> {
    const state = { done: false };
    this.spawn(async () => {
      await task();
      state.done = true;
    });
    for (;;) {
      await drain();
      if (this.#errors.length) throw this.#errors[0];
      if (state.done) return;
      const next = this.#sleepers.pop();
      if (!next) throw new Error('deadlock');
      this.now = Math.max(this.now, next.at);
      next.wake();
    }
  }
}
