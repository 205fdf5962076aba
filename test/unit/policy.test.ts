import { describe, expect, it } from 'vitest';
import type { Metadata } from '../../src/helm/object.js';
import {
  BUILT_IN_POLICY,
  PREFIX,
  readPolicy,
  RULES_ANNOTATION,
  type Policy,
} from '../../src/policy/policy.js';
import { judgePolicy } from '../../src/validators/namespace-policy.js';

const defaults: Policy = { ...BUILT_IN_POLICY, mode: 'warn', adopt: 'unowned' };
const labelled = (label: string, value: string): Metadata => ({
  name: 'apps',
  labels: { [PREFIX + label]: value },
});

describe('readPolicy', () => {
  it.each([
    ['mode', 'off', { mode: 'off' }],
    ['adopt', 'orphaned', { adopt: 'orphaned' }],
    ['recover', 'manual', { recover: 'manual' }],
    ['on-outage', 'deny', { onOutage: 'deny' }],
    ['stale-after', '5s', { staleAfter: 5000 }],
    ['stale-after', '1h30m', { staleAfter: 5_400_000 }],
    ['stale-after', '1.5m', { staleAfter: 90_000 }],
  ])('reads %s=%s', (label, value, change) => {
    expect(readPolicy(labelled(label, value), defaults)).toEqual({
      policy: { ...defaults, ...change },
      problems: [],
    });
  });

  it.each([
    ['mode', 'Enforce', 'enforce, warn, audit, off'],
    ['mode', '', 'enforce, warn, audit, off'],
    ['adopt', 'true', 'never, unowned, orphaned'],
    ['stale-after', '4999ms', 'a duration from 5s'],
    ['stale-after', '30', 'a duration from 5s'],
    ['stale-after', '30min', 'a duration from 5s'],
    ['mdoe', 'off', 'the labels helm-guard.io/mode'],
  ])('keeps the default for %s=%s and says what is allowed', (label, value, allowed) => {
    expect(readPolicy(labelled(label, value), defaults)).toEqual({
      policy: defaults,
      problems: [{ key: PREFIX + label, message: expect.stringContaining(`allowed: ${allowed}`) }],
    });
  });

  it('reports a label that was set as an annotation', () => {
    const { policy, problems } = readPolicy({ annotations: { [`${PREFIX}mode`]: 'off' } }, defaults);
    expect([policy.mode, problems.length]).toEqual(['warn', 1]);
  });

  it('turns adoption off when the rules are bad', () => {
    const { policy, problems } = readPolicy(
      { name: 'apps', annotations: { [RULES_ANNOTATION]: '[' } },
      defaults,
    );
    expect([policy.adopt, problems[0]?.key]).toEqual(['never', RULES_ANNOTATION]);
  });
});

describe('judgePolicy', () => {
  it.each([
    ['a new problem', undefined, 'InvalidPolicy'],
    ['a changed problem', labelled('mode', 'other'), 'InvalidPolicy'],
    ['an old problem', labelled('mode', 'bad'), undefined],
  ])('on %s', (_name, old, code) => {
    expect(judgePolicy(labelled('mode', 'bad'), old)?.code).toBe(code);
  });
});
