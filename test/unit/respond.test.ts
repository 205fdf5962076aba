import { expect, it } from 'vitest';
import type { Finding } from '../../src/findings/finding.js';
import type { Outcome } from '../../src/admission/review.js';
import { respond } from '../../src/admission/respond.js';
import { WEB } from './fixtures.js';

const object = { apiVersion: 'v1', kind: 'Service', namespace: 'apps', name: 'a' };
const refusal: Finding = { code: 'OperationSuperseded', release: WEB, refused: 'upgrade', revision: 2 };
const notice: Finding = { code: 'LeftoverKeys', object, keys: ['k'] };
const answer = (outcome: Partial<Outcome>) => respond('id', { findings: [], mode: 'enforce', ...outcome }, 0);

it('says nothing to an ordinary write, or when off', () => {
  expect(answer({ patch: [] })).toStrictEqual({ uid: 'id', allowed: true });
  expect(answer({ mode: 'off', findings: [refusal] })).toStrictEqual({ uid: 'id', allowed: true });
});

it.each<[string, Partial<Outcome>, boolean, number]>([
  ['a refusal', { findings: [refusal] }, false, 0],
  ['a refusal that Helm hides', { findings: [refusal], swallowed: true }, false, 2],
  ['a notice', { findings: [notice] }, true, 2],
  ['a notice before a refusal', { findings: [notice, refusal] }, false, 2],
  ['a refusal under warn', { findings: [refusal], mode: 'warn' }, true, 2],
  ['a refusal under audit', { findings: [refusal], mode: 'audit', swallowed: true }, true, 0],
])('answers %s, and audits it', (_name, outcome, allowed, warnings) => {
  const response = answer(outcome);
  expect([response.allowed, response.warnings?.length]).toEqual([allowed, warnings]);
  expect(Object.keys(response.auditAnnotations ?? {})).toEqual([
    'mode',
    ...outcome.findings!.map((f) => f.code),
  ]);
});

it.each<[Finding, number, string]>([
  [refusal, 403, 'Forbidden'],
  [{ code: 'GuardUnavailable', cause: 'timeout', refuse: true }, 403, 'Forbidden'],
  [{ code: 'ObjectKept', object, deleter: WEB, answer: 'gone', reason: 'adopted' }, 404, 'NotFound'],
  [{ code: 'ObjectKept', object, deleter: WEB, answer: 'forbidden', reason: 'adopted' }, 403, 'Forbidden'],
])('refuses $code with the status that Helm needs', (finding, code, reason) => {
  const message = expect.stringContaining(`[helm-guard:${finding.code}] `);
  expect(answer({ findings: [finding] }).status).toEqual({ code, reason, message });
});

it('says under warn that the request went ahead', () => {
  expect(answer({ findings: [refusal], mode: 'warn' }).warnings?.[0]).toMatch(
    /^\[helm-guard:\w+\] \(warn mode, so the request went ahead/,
  );
});

it('patches only under enforce', () => {
  const patch: Outcome['patch'] = [{ op: 'add', path: '/a', value: 'é' }];
  const response = answer({ patch });
  expect(response.patchType).toBe('JSONPatch');
  expect(JSON.parse(Buffer.from(response.patch!, 'base64').toString())).toEqual(patch);
  for (const mode of ['warn', 'audit', 'off'] as const) expect(answer({ patch, mode }).patch).toBeUndefined();
});

it('counts the warnings that it leaves out', () => {
  const { warnings } = answer({ findings: Array.from({ length: 20 }, () => notice) });
  expect(warnings).toHaveLength(31);
  expect(warnings?.at(-1)).toContain('10 more lines');
});
