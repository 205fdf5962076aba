import { describe, expect, it } from 'vitest';
import { milestonesOf } from '../../src/helm/milestones.js';
import { BUILT_IN_POLICY, readPolicy } from '../../src/policy/policy.js';
import { findProtection } from '../../src/validators/protection.js';

const read = (text: string) =>
  readPolicy({ name: 'apps', annotations: { 'helm-guard.io/protect-rules': text } }, BUILT_IN_POLICY);

describe('protection rules', () => {
  const clean = '- releases: [web]\n  operations: [uninstall]\n  until: 2027-01-10T00:00:00Z\n';

  it.each([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a BOM', `\uFEFF${clean}`],
    ['empty documents', `---\n---\n${clean}---\n`],
    ['other letter cases', '- releases: [Web]\n  operations: [Uninstall]\n  until: 2027-01-10t00:00:00z'],
    ['single values', '- releases: web\n  operations: uninstall\n  until: 2027-01-10 01:00+01:00'],
  ])('read the same with %s', (_, text) => {
    expect(read(text)).toEqual(read(clean));
    expect(read(text).policy.protectRules).toHaveLength(1);
  });

  it.each([
    ['releases: [web]', 'it must be a list of rules'],
    ['- operations: [upgrade]', 'rule 1: it needs releases'],
    ['- releases: [*]', 'quote a name that starts with *'],
    ['- releases: [apps/web]', 'releases must be a list'],
    ['- {releases: [a]}\n- {release: b}', 'rule 2: unknown field "release"'],
    ['- {releases: [a], operations: [delete]}', 'of install, upgrade, rollback, uninstall'],
    ['- {releases: [a], operations: []}', 'operations must be a list'],
    ['- {releases: [a], except: [bob]}', 'except must hold users or groups'],
    ['- {releases: [a], except: {user: bob}}', 'unknown field "user"'],
    ['- {releases: [a], until: 2027-01-10}', 'with its zone'],
    ['- {releases: [a], until: "2027-02-30T00:00:00Z"}', 'until must be'],
  ])('refuse %j', (text, cause) => {
    expect(read(text).policy.protectProblem).toContain(cause);
  });

  it('refuse if any rule does, and an exception opens only its own rule', () => {
    const { policy } = read(
      '- {releases: ["*"], except: {groups: [on-*]}}\n- {releases: [cni], operations: [uninstall]}',
    );
    const onCall = { username: 'ann', groups: ['on-call'] };
    expect(findProtection(policy, 'cni', 'upgrade', onCall, 0)).toBeUndefined();
    expect(findProtection(policy, 'cni', 'uninstall', onCall, 0)).toMatchObject({ rule: 2 });
    expect(findProtection(policy, 'cni', 'upgrade', { username: 'on-call' }, 0)).toMatchObject({ rule: 1 });
  });
});

it.each([
  [undefined, 'pending-install', ['install started']],
  ['pending-upgrade', 'pending-upgrade', []],
  ['pending-install', 'uninstalling', ['install failed', 'uninstall started']],
  ['uninstalling', undefined, ['uninstall uninstalled']],
  ['pending-upgrade', undefined, ['upgrade record deleted']],
  ['deployed', 'superseded', []],
])('a record that goes from %s to %s logs %j', (before, after, expected) => {
  const found = milestonesOf(before ? { status: before } : undefined, after ? { status: after } : undefined);
  expect(found.map(({ operation, outcome }) => `${operation} ${outcome}`)).toEqual(expected);
});
