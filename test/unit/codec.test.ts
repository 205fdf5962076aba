import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decodeLock, encodeLock } from '../../src/lock/codec.js';
import { STATES, type Run } from '../../src/lock/state.js';
import { parseSettings } from '../../src/policy/settings.js';
import { SEEDED, WEB } from './fixtures.js';

const caller = {
  id: 'a1',
  user: { username: 'system:serviceaccount:ci:job', uid: 'u', groups: ['ci'], extra: { key: ['value'] } },
  pod: { namespace: 'ci', name: 'job-1', uid: 'p' },
};
const attempt = { revision: 2, attempt: '2025-01-01T00:00:00Z' };
const holder = {
  ...attempt,
  operation: 'uninstall',
  caller,
  since: 1,
  seen: 2,
  from: 'deployed',
  containers: { main: 3 },
  progress: { score: 4, at: 5 },
  adopting: true,
};
const fence = { ...attempt, operation: 'upgrade', caller, until: 6 };
const blocker = { operation: 'upgrade', revision: 2, who: 'alice', since: 7 };
const refusal = { ...attempt, callerId: 'b2', until: 8 };
const decode = (lock: object) =>
  decodeLock(JSON.stringify({ release: WEB, fences: [], refusals: [], ...lock }));

describe('a lock that 0.1.0 wrote', () => {
  it('is read whole', () => {
    const stored = {
      target: 'shop',
      holder,
      fences: [
        { ...fence, released: 'uid' },
        { ...fence, superseded: true, shared: true, recordGone: true },
      ],
      refusals: [
        { ...refusal, of: 'uninstall', blocker },
        { ...refusal, of: 'uninstall', stopped: true },
        { ...refusal, of: 'cleanup' },
      ],
    };
    const refused = { ...attempt, until: 8, caller: { id: 'b2' } };
    expect(decode(stored)).toMatchObject({
      id: WEB,
      lock: {
        target: 'shop',
        runs: [
          { ...holder, state: 'holding' },
          { ...fence, state: 'suspended', released: 'uid' },
          { ...fence, state: 'fenced', shared: true },
          { ...refused, state: 'refused', operation: 'uninstall', blocker },
          { ...refused, state: 'stopped', operation: 'uninstall' },
          { ...refused, state: 'failing', operation: 'upgrade' },
        ],
      },
    });
  });

  it('is cleaning if its holder has ended', () => {
    expect(decode({ holder: { ...holder, ended: true } })?.lock.runs).toMatchObject([{ state: 'cleaning' }]);
  });
});

describe('a damaged lock', () => {
  it.each([{ fences: null }, { fences: [null, 7, { revision: 'two' }] }, { refusals: {} }, { target: 1 }])(
    'keeps its holder beside %j',
    (damage) => {
      expect(decode({ holder, ...damage })?.lock).toMatchObject({ runs: [holder] });
    },
  );

  it.each([undefined, '', '{', 'null', '{"release":{}}'])('is nothing if it is %j', (json) => {
    expect(decodeLock(json)).toBeUndefined();
  });
});

it('reads back every lock that it writes', () => {
  const run = fc.record({
    state: fc.constantFrom(...STATES),
    revision: fc.nat(),
    refusedOnce: fc.array(fc.string()),
  });
  fc.assert(
    fc.property(fc.uniqueArray(run, { selector: ({ revision }) => revision }), (parts) => {
      // Only several creates of one revision share the lock, and they are all still starting.
      fc.pre(
        !parts.some(
          ({ state }, index) =>
            state === 'holding' && parts.slice(0, index).some((p) => /^(holding|starting)/.test(p.state)),
        ),
      );
      const runs = parts.map((part) => ({ ...holder, base: 1, shared: true, until: 9, ...part }) as Run);
      const decoded = decodeLock(encodeLock(WEB, { runs }))!.lock.runs;
      expect(new Set(decoded)).toEqual(new Set(runs));
    }),
    SEEDED,
  );
});

it.each([
  ['{', 'settings.json is not valid'],
  ['{"adoption":"false"}', 'adoption is not valid'],
  ['{"adoptable":"configmaps"}', 'adoptable is not valid'],
  ['{"certificates":{"source":"vault"}}', 'certificates.source is not valid'],
])('refuses the settings %s', (json, message) => {
  expect(() => parseSettings({ 'settings.json': json })).toThrow(message);
});
