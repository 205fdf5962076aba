import { expect, it } from 'vitest';
import { liveRevision } from '../../src/helm/live-revision.js';

type Spec = object | undefined;

function judge(second: Spec, third: Spec, live: Spec) {
  const written = new Map(
    [second, third].flatMap((spec, at) =>
      spec ? [[at + 2, { metadata: { name: 'a' }, spec }] as const] : [],
    ),
  );
  return liveRevision(
    [2, 3],
    [{ name: 'a', written, live: live && { metadata: { name: 'a' }, spec: live } }],
  );
}

it.each<[string, Spec, Spec, Spec, number | string]>([
  ['defaults', { image: 'a' }, { image: 'b' }, { image: 'a', replicas: 1 }, 2],
  ['a respelt quantity', { cpu: '0.5' }, { cpu: '2' }, { cpu: '500m' }, 2],
  ['zero against a number', { replicas: 0 }, { replicas: 3 }, { replicas: 3 }, 3],
  ['a number that neither has', { replicas: 0 }, { replicas: 3 }, { replicas: 5 }, 'none'],
  ['a field that was added', {}, { paused: true }, { paused: true }, 3],
  ['a field that was not added', {}, { paused: true }, {}, 2],
  ['an object that exists', undefined, {}, {}, 3],
  ['an object that does not', undefined, {}, undefined, 2],
  ['a mixture', { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 1, b: 2 }, 'none'],
  ['equal manifests', { a: 1 }, { a: 1 }, { a: 1 }, 'several'],
  ['a later change', { a: 1, b: 1 }, { a: 2, b: 1 }, { a: 1, b: 9 }, 'changed'],
])('finds the live revision given %s', (_, second, third, live, expected) => {
  expect(judge(second, third, live)).toMatchObject(
    typeof expected === 'number' ? { state: 'one', revision: expected } : { state: expected },
  );
});
