import type { Referee } from './referee.js';
import type { Store } from './store.js';
import type { Trace } from './trace.js';

/** The API server stores a write within this time of its start, or never. */
export const REQUEST_TIMEOUT = 34_000;
/** The namespace's stale-after. It is longer than any silence that late stores alone can cause. */
export const STALE_AFTER = 120_000;

export interface Faults {
  /** The chance that a replica dies at each step of a request that it sends during a review. */
  crash: number;
  /** The chance that an admitted write is never stored. */
  loss: number;
  /** The chance that a neighbouring webhook holds a write up. */
  late: number;
  /** Whether a write goes ahead when no replica answers. */
  failOpen: boolean;
}

export interface World {
  store: Store;
  referee: Referee;
  trace: Trace;
  faults: Faults;
}
