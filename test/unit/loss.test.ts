import jsonPatch from 'fast-json-patch';
import { describe, expect, it } from 'vitest';
import { commentOut, parseManifest } from '../../src/helm/manifest.js';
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

it("firstApplyPatch drops the guessed manager and what only it had, but not other managers' fields", () => {
  const fields = (names: string[]) => ({
    'f:spec': { 'f:volumes': Object.fromEntries(names.map((name) => [`k:{"name":"${name}"}`, {}])) },
  });
  const real = {
    manager: 'provider',
    operation: 'Apply',
    time: '2030-01-01T00:00:00Z',
    fieldsV1: fields(['both']),
  };
  const guess = { manager: 'helm', operation: 'Apply', fieldsV1: fields(['both', 'former']) };
  const object = {
    metadata: { managedFields: [guess, real] },
    spec: { replicas: 3, volumes: [{ name: 'former' }, { name: 'both' }, { name: 'injected' }] },
  };
  expect(jsonPatch.applyPatch(object, firstApplyPatch(object, 'provider'), true, false).newDocument).toEqual({
    metadata: { managedFields: [real] },
    spec: { replicas: 3, volumes: [{ name: 'both' }, { name: 'injected' }] },
  });
  expect(firstApplyPatch(object, 'helm')).toEqual([]);
});
