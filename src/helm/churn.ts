import type { Revision } from './record.js';

/** So many revisions come only from a loop. */
export const STORM_REVISION = 1000;
const WINDOW = 10;

/**
 * The mean time between the latest revisions, if it shows a loop: faster than people work, or as fast
 * as controllers reconcile and a thousand times over.
 */
export function stormInterval(
  revisions: Map<number, Revision>,
  latest: number,
  at: number,
): number | undefined {
  for (let span = WINDOW; span >= 1; span--) {
    const earlier = revisions.get(latest - span);
    if (!earlier) continue;
    const interval = (at - earlier.created) / span;
    const rapid = latest >= 30 && span >= WINDOW / 2 && interval <= 30_000;
    return rapid || (latest >= STORM_REVISION && interval <= 900_000) ? interval : undefined;
  }
  return undefined;
}
