import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import { vi } from 'vitest';

const START = Date.UTC(2025, 0, 1);
/** A scenario needs a few thousand steps, so this many means that something polls without end. */
const MAX_STEPS = 300_000;

/** A number that the scenario's seed fixes, like every other use of `Math.random`. */
export function upTo(limit: number): number {
  return Math.floor(Math.random() * limit);
}

export function chance(probability: number): boolean {
  return Math.random() < probability;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((wake) => setTimeout(wake, ms));
}

/** One way over the network. The long tail lets a whole review overtake another. */
export function hop(): Promise<void> {
  return sleep(upTo(chance(0.1) ? 100 : 5));
}

export function elapsed(): number {
  return Date.now() - START;
}

/** The time as Kubernetes stores it, in whole seconds. */
export function wholeSeconds(): string {
  return new Date().toISOString().replace(/\.\d+/, '');
}

/** Mulberry32. */
function seeded(seed: number): () => number {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Runs a task in virtual time. Promises settle between timers, so a seed fixes the whole interleaving. */
export async function inVirtualTime(seed: number, task: () => Promise<void>): Promise<void> {
  const real = { random: Math.random, sleep: timers.setTimeout };
  vi.useFakeTimers({
    now: START,
    toFake: ['Date', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
  });
  Math.random = seeded(seed);
  // Caches capture the `performance` object on import, so only its method can be replaced.
  performance.now = () => elapsed() + 1;
  // Vitest leaves timers/promises alone, and its named imports see a replacement only after the sync.
  timers.setTimeout = <T>(ms = 0, value?: T) => sleep(ms).then(() => value as T);
  syncBuiltinESMExports();
  try {
    const state = { done: false };
    const result = task();
    const finish = (): void => void (state.done = true);
    result.then(finish, finish);
    for (let steps = 0; steps < MAX_STEPS; steps++) {
      await new Promise((resolve) => setImmediate(resolve));
      if (state.done) return await result;
      vi.advanceTimersToNextTimer();
    }
    throw new Error(`the scenario has not ended after ${MAX_STEPS} steps`);
  } finally {
    vi.useRealTimers();
    Math.random = real.random;
    timers.setTimeout = real.sleep;
    Reflect.deleteProperty(performance, 'now');
    syncBuiltinESMExports();
  }
}
