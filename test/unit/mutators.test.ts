import jsonPatch from 'fast-json-patch';
import { describe, expect, it } from 'vitest';
import type { FieldSet, Metadata } from '../../src/helm/object.js';
import {
  ADOPTED_BY,
  ADOPTED_FROM,
  isAdoptedBy,
  isOwnedBy,
  MANAGED_BY,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
} from '../../src/helm/ownership.js';
import { adoptionPatch, markPatch, unmarkPatch } from '../../src/mutators/adopt.js';
import { fieldManagersPatch, handFieldsToHelm } from '../../src/mutators/field-managers.js';
import type { Patch } from '../../src/mutators/metadata-patch.js';

const web = { namespace: 'apps', name: 'web' };
const old = { annotations: { [RELEASE_NAME]: 'old', [RELEASE_NAMESPACE]: 'apps' } };

/** Strictly, and after a trip through JSON, as the API server gets it. */
function apply(metadata: Metadata, patch: Patch): Metadata {
  const sent = JSON.parse(JSON.stringify(patch)) as Patch;
  return jsonPatch.applyPatch({ metadata }, sent, true, false).newDocument.metadata;
}

const adopt = (metadata: Metadata, handover = false): Metadata =>
  apply(metadata, adoptionPatch(metadata, web, handover));

describe.each<Metadata>([
  { name: 'a' },
  { labels: {}, annotations: {}, managedFields: [] },
  { labels: { 'a/b': 'c' }, annotations: { 'd~/e': '' }, managedFields: [{ manager: 'kubectl' }] },
  { ...old, labels: { [MANAGED_BY]: 'helm' } },
])('on %j', (metadata) => {
  it("adoption passes Helm's check, keeps the rest and can be repeated", () => {
    const adopted = adopt(metadata);
    expect(isOwnedBy(adopted, web)).toBe(true);
    expect(adopted.labels).toEqual({ ...metadata.labels, [MANAGED_BY]: 'Helm' });
    expect(adopted.annotations).toEqual({
      ...metadata.annotations,
      [RELEASE_NAME]: 'web',
      [RELEASE_NAMESPACE]: 'apps',
      [ADOPTED_BY]: 'apps/web',
    });
    expect(adopted.managedFields).toEqual(metadata.managedFields);
    const handed = apply(adopted, fieldManagersPatch('v1', adopted));
    expect(handed.managedFields).toMatchObject([{ manager: 'helm', operation: 'Apply' }]);
    expect(fieldManagersPatch('v1', handed)).toEqual([]);
    expect(adopt(adopted)).toEqual(adopted);
  });

  it('a mark comes off again', () => {
    const marked = apply(metadata, markPatch(metadata, web));
    expect(isAdoptedBy(marked, web)).toBe(true);
    expect(apply(marked, unmarkPatch(marked))).toEqual({ annotations: {}, ...metadata });
    expect(unmarkPatch(metadata)).toEqual([]);
  });
});

it('a handover names the former owner until the mark comes off', () => {
  const moved = adopt(adopt(old, true), true);
  expect(moved.annotations?.[ADOPTED_FROM]).toBe('apps/old');
  expect(apply(moved, unmarkPatch(moved)).annotations).toEqual({
    [RELEASE_NAME]: 'web',
    [RELEASE_NAMESPACE]: 'apps',
  });
});

describe('handFieldsToHelm', () => {
  const template: FieldSet = { 'f:template': { 'f:spec': { 'f:containers': {}, 'f:volumes': {} } } };
  const job = { 'f:jobTemplate': { 'f:spec': template } };

  it.each([
    ['apps/v1', template, template],
    ['batch/v1', job, job],
    ['example.com/v1', template, undefined],
  ])("gives Helm no more than the applier's pod template of %s", (apiVersion, spec, owned) => {
    const status = { manager: 'controller', subresource: 'status' };
    const [helm, ...rest] = handFieldsToHelm(apiVersion, [
      {
        manager: 'kubectl-rollout',
        apiVersion,
        fieldsV1: { 'f:spec': { 'f:template': { 'f:metadata': {} } } },
      },
      { manager: 'kubectl', apiVersion, fieldsV1: { 'f:data': {}, 'f:spec': { ...spec, 'f:replicas': {} } } },
      status,
    ]);
    expect(helm?.fieldsV1).toEqual({ 'f:metadata': expect.any(Object), 'f:spec': owned });
    expect(rest).toEqual([status]);
  });
});
