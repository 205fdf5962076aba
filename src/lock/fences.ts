import type { Lock, Run } from './state.js';

export function isFenced({ state }: Run): boolean {
  return state === 'fenced' || state === 'failing';
}

/** For someone who knows that the fenced runs are dead. */
export function liftFences(lock: Lock): Lock {
  return { ...lock, runs: lock.runs.filter((run) => !isFenced(run)) };
}
