import { expect, it } from 'vitest';
import { FAULTS, storm } from '../storm/storm.js';
import { ownPlane } from './own-plane.js';

const own = ownPlane();

it('corrupts no round of a short storm', { timeout: 180_000 }, async () => {
  const stories: string[] = [];
  const onRound = (_: number, problem?: string, story?: string) =>
    problem && stories.push(`${problem}\n${story}`);
  await storm(own.plane, own.guard, { rounds: 30, seed: 1, mode: 'enforce', onRound });
  expect(stories).toEqual([]);
});

it('leaves the release usable after each kind of fault', { timeout: 240_000 }, async () => {
  const tally = await storm(own.plane, own.guard, {
    rounds: FAULTS.length,
    seed: 1,
    mode: 'enforce',
    faults: FAULTS,
  });
  expect(Object.keys(tally).filter((problem) => problem.endsWith('unusable'))).toEqual([]);
});
