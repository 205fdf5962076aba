import { expect, it, onTestFinished } from 'vitest';
import { startClusters, stopClusters } from '../compare/cluster.js';
import { compare } from '../compare/compare.js';
import { describeVerdict } from '../compare/report.js';

it('differs from plain Helm only as intended in a few scenarios', { timeout: 180_000 }, async () => {
  const clusters = await startClusters();
  onTestFinished(() => stopClusters(clusters));
  const bad: string[] = [];
  await compare(clusters, {
    seed: 1,
    indexes: Array.from({ length: 12 }, (_, index) => index),
    concurrency: 4,
    onVerdict: (verdict) => verdict.problem && bad.push(describeVerdict(verdict)),
  });
  expect(bad).toEqual([]);
});
