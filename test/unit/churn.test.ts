import { expect, it } from 'vitest';
import { stormInterval } from '../../src/helm/churn.js';
import { revisionOf } from './fixtures.js';

it.each([
  [30, 10, 30_000, true],
  [30, 10, 30_001, false],
  [29, 10, 1000, false],
  [30, 5, 1000, true],
  [30, 4, 1000, false],
  [1000, 1, 900_000, true],
  [1000, 10, 900_001, false],
  [999, 10, 60_000, false],
  [5000, 0, 1000, false],
])('revision %i with %i kept, one every %i ms: a storm is %s', (latest, kept, interval, storm) => {
  const numbers = Array.from({ length: kept }, (_, back) => latest - 1 - back);
  const revisions = new Map(numbers.map((n) => [n, revisionOf(n, 'superseded', n * interval)]));
  expect(stormInterval(revisions, latest, latest * interval)).toBe(storm ? interval : undefined);
});
