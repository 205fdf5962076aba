import jsonPatch from 'fast-json-patch';
import { describe, expect, it } from 'vitest';
import { commentOut, restore } from '../../src/helm/manifest-changes.js';
import { parseManifest } from '../../src/helm/manifest.js';
import type { FieldSet } from '../../src/helm/object.js';
import { firstApplyPatch } from '../../src/mutators/first-apply.js';
import { judgeChartChange } from '../../src/validators/chart-replaced.js';
import { WEB } from './fixtures.js';

const document = (name: string, rest = '') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\n${rest}`;
const withoutB = (text: string) => commentOut(text, ({ metadata }) => metadata.name === 'b', 'it moved');

describe('commentOut', () => {
  it.each([
    ['plain documents', document('b')],
    ['CRLF', document('b').replaceAll('\n', '\r\n')],
    ['a block with blank lines', document('b', 'data:\n  text: |\n    one\n\n    two\n')],
    ['a line break that only YAML knows', document('b', 'data: { text: "one\u2028kind: Secret" }\n')],
  ])('removes only the unwanted object from %s, and is safe to repeat', (_, middle) => {
    const [before, after] = [`---\n${document('a')}---`, `---\n${document('c')}`];
    const result = withoutB(`${before}\n${middle}${after}`);
    expect(parseManifest(result).map(({ metadata }) => metadata.name)).toEqual(['a', 'c']);
    expect([result.startsWith(before), result.endsWith(after)]).toEqual([true, true]);
    expect(result).not.toMatch(/\u2028[^#]/);
    expect(withoutB(result)).toBe(result);
    expect(restore(result, () => true, 'it moved')).toBe(`${before}\n${middle}${after}`);
    expect(restore(result, () => true, 'of something else')).toBe(result);
  });

  it('leaves a list that also holds a wanted object', () => {
    const list = JSON.stringify({
      kind: 'List',
      items: parseManifest(`${document('a')}---\n${document('b')}`),
    });
    expect(withoutB(list)).toBe(list);
  });
});

describe('judgeChartChange', () => {
  const listed = (kind: string, name: string, kept?: true) => ({ apiVersion: 'v1', kind, name, kept });
  const [config, data] = [listed('ConfigMap', 'config'), listed('PersistentVolumeClaim', 'data')];
  const keptData = listed('PersistentVolumeClaim', 'data', true);
  const other = listed('ConfigMap', 'other');

  it.each([
    ['keeps nothing', [config], [other], ['config']],
    ['drops a claim', [config, data], [config], ['data']],
    ['drops a claim that Helm keeps', [config, keptData], [config], undefined],
    ['drops only what Helm keeps', [keptData], [other], undefined],
    ['keeps something', [config, other], [config], undefined],
    ['follows an empty chart', [], [config], undefined],
  ])('on a chart that %s', (_, current, next, deleted) => {
    const manifest = (chart: string, objects: typeof current) => ({ chart, target: 'shop', objects });
    const finding = judgeChartChange(WEB, 1, manifest('shop', current), manifest('wiki', next), []);
    expect(finding?.deleted.map(({ name }) => name)).toEqual(deleted);
  });
});

describe('firstApplyPatch', () => {
  const ownership = {
    'f:annotations': { 'f:meta.helm.sh/release-name': {}, 'f:meta.helm.sh/release-namespace': {} },
    'f:labels': { 'f:app.kubernetes.io/managed-by': {} },
  };
  const volumes = (...names: string[]) => ({
    'f:template': { 'f:volumes': Object.fromEntries(names.map((name) => [`k:{"name":"${name}"}`, {}])) },
  });
  const entry = (manager: string, fieldsV1: FieldSet) => ({
    manager,
    operation: 'Apply',
    apiVersion: 'apps/v1',
    fieldsV1,
  });
  const guess = entry('helm', { 'f:metadata': ownership, 'f:spec': volumes('both', 'former') });
  const real = entry('provider', {
    'f:metadata': ownership,
    'f:spec': { 'f:selector': {}, ...volumes('both') },
  });
  const objectOf = (managedFields: object[], ...names: string[]) => ({
    metadata: { managedFields },
    spec: { replicas: 3, template: { volumes: names.map((name) => ({ name })) } },
  });

  it("drops the guessed manager and what only it had, but not other managers' fields", () => {
    const object = objectOf([guess, real], 'former', 'both', 'injected');
    const patched = jsonPatch.applyPatch(
      object,
      firstApplyPatch(object, 'provider'),
      true,
      false,
    ).newDocument;
    expect(patched).toEqual(objectOf([real], 'both', 'injected'));
  });

  it.each([
    ['the guessed manager', [guess, real], 'helm'],
    ['a program that is not Helm', [guess, entry('scaler', { 'f:spec': { 'f:replicas': {} } })], 'scaler'],
    ['a second Helm, beside a real entry without a time', [real, { ...real, manager: 'next' }], 'next'],
  ])('changes nothing for %s', (_, entries, manager) => {
    expect(firstApplyPatch(objectOf(entries, 'former', 'both'), manager)).toEqual([]);
  });
});
