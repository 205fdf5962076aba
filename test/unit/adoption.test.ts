import { describe, expect, it } from 'vitest';
import type { Metadata, ObjectRef } from '../../src/helm/object.js';
import {
  ADOPTED_BY,
  ADOPTED_FROM,
  MANAGED_BY,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
} from '../../src/helm/ownership.js';
import { claimFor, mayAdopt } from '../../src/policy/adoption.js';
import { BUILT_IN_POLICY } from '../../src/policy/policy.js';
import { parseRules } from '../../src/policy/rules.js';

const INSTANCE = 'app.kubernetes.io/instance';
const CONFIG: ObjectRef = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'apps', name: 'log-config' };
const ALL = '- {release: all, names: "*"}';
const MOVE = '- {release: new, from: old, names: "log-*"}';
const labels = { [INSTANCE]: 'web' };
const ownedBy = (name: string, more = {}): Metadata => ({
  annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: 'apps', ...more },
});

function claim(metadata: Metadata, rules: string, ref: Partial<ObjectRef> = {}): string | undefined {
  const found = claimFor({ ...CONFIG, ...ref }, metadata, parseRules(rules, 'apps'));
  return found && found.release.name + (found.handover ? ' by handover' : '');
}

describe('claimFor', () => {
  it.each<[string, Metadata, string, string | undefined]>([
    ['no rule and no label', {}, '', undefined],
    ['the instance label', { labels }, '', 'web'],
    ['a label that is no release name', { labels: { [INSTANCE]: 'Web_1' } }, '', undefined],
    ['the first rule, ahead of the label', { labels }, `- {release: a, names: "log-*"}\n${ALL}`, 'a'],
    ['a rule for another kind', { labels }, '- {release: a, names: "*", kinds: Secret}', 'web'],
    ['names without the selector', {}, '- {release: a, names: "*", selector: x=y}', undefined],
    ['the label of a hook', { labels, annotations: { 'helm.sh/hook': 'pre-install' } }, '', undefined],
    ['a rule for a hook', { annotations: { 'helm.sh/hook': 'pre-install' } }, ALL, 'all'],
    ['a handover', ownedBy('old'), MOVE, 'new by handover'],
    ["a handover of a third release's object", ownedBy('third'), MOVE, undefined],
    ['a handover of an unowned object', {}, MOVE, undefined],
    ['a rule of the release that gave it up', ownedBy('new', { [ADOPTED_FROM]: 'apps/all' }), ALL, undefined],
    [
      'a stale label on an adopted object',
      { ...ownedBy('new', { [ADOPTED_BY]: 'apps/new' }), labels },
      '',
      undefined,
    ],
    ['a rule, with managed-by in lower case', { labels: { [MANAGED_BY]: 'helm' } }, ALL, 'all'],
  ])('by %s', (_name, metadata, rules, expected) => {
    expect(claim(metadata, rules)).toBe(expected);
  });

  it.each<Metadata>([
    { ownerReferences: [{ controller: true }] },
    { deletionTimestamp: '2025-01-01T00:00:00Z' },
    { labels: { owner: 'helm' } },
    { labels: { [MANAGED_BY]: 'terraform' } },
    { labels: { 'kustomize.toolkit.fluxcd.io/name': 'a' } },
    { annotations: { 'argocd.argoproj.io/tracking-id': 'a' }, labels: { [MANAGED_BY]: 'Helm' } },
    { managedFields: [{ manager: 'argocd-controller' }] },
  ])('never claims %j', (metadata) => {
    expect(claim(metadata, ALL)).toBeUndefined();
  });

  it.each([
    ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
    ['v1', 'Namespace'],
    ['v1', 'PersistentVolume'],
    ['v1', 'PersistentVolumeClaim'],
  ])('claims a %s %s only by its kind', (apiVersion, kind) => {
    expect(claim({ labels }, ALL, { apiVersion, kind })).toBeUndefined();
    expect(claim({}, `- {release: a, names: "*", kinds: ${kind}}`, { apiVersion, kind })).toBe('a');
  });

  it('claims neither generated objects, nor cluster-scoped ones by label', () => {
    expect(claim({ labels }, ALL, { kind: 'Endpoints' })).toBeUndefined();
    expect(claim({ labels }, '', { namespace: undefined })).toBeUndefined();
  });
});

describe('mayAdopt', () => {
  it.each([
    ['never', true, []],
    ['unowned', false, ['unowned']],
    ['orphaned', false, ['unowned', 'orphaned']],
    ['unowned', true, ['unowned', 'orphaned', 'owned', 'unknown']],
  ] as const)('with adopt=%s and handover %s takes %j', (adopt, handover, taken) => {
    const wanted = { release: { namespace: 'apps', name: 'web' }, handover };
    const standings = ['own', 'unowned', 'orphaned', 'owned', 'unknown'] as const;
    expect(standings.filter((standing) => mayAdopt(wanted, standing, { ...BUILT_IN_POLICY, adopt }))).toEqual(
      taken,
    );
  });
});
