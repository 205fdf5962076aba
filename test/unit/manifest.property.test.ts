import fc from 'fast-check';
import yaml from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { ManifestError, MAX_OBJECTS, parseManifest } from '../../src/helm/manifest.js';
import { errorOf, SECRET, SEEDED } from './fixtures.js';

const HEADER = 'apiVersion: v1\nkind: ConfigMap\n';
const named = (name: string): string => `${HEADER}metadata:\n  name: ${name}\n`;
const namesIn = (text: string): unknown[] => parseManifest(text).map((object) => object.metadata.name);

describe('parseManifest', () => {
  it('reads the same objects however they are written', () => {
    const object = fc.record({
      apiVersion: fc.constant('v1'),
      kind: fc.constant('ConfigMap'),
      metadata: fc.record({ name: fc.stringMatching(/^[a-z0-9]{1,8}$/) }),
      data: fc.record({ text: fc.oneof(fc.string(), fc.constant('a\n---\nb\n')) }),
    });
    const style = fc.constantFrom<(value: object) => string>(
      (value) => yaml.dump(value),
      (value) => `${JSON.stringify(value)}\n`,
      (value) => `${JSON.stringify(value, null, '\t')}\n`,
      (value) => yaml.dump({ apiVersion: 'v1', kind: 'List', items: [value] }),
      (value) => yaml.dump({ apiVersion: 'v1', kind: 'ConfigMapList', items: [value] }),
    );
    const separator = fc.constantFrom(
      '---\n',
      '--- # note\n',
      '---\n# Source: a.yaml\n',
      '---\n\n---\n',
      '---\nnull\n---\n',
    );
    fc.assert(
      fc.property(
        fc.array(fc.tuple(object, style, separator)),
        fc.constantFrom('\n', '\r\n'),
        (parts, newline) => {
          const text = parts.map(([value, write, before]) => before + write(value)).join('');
          expect(parseManifest(text.replaceAll('\n', newline))).toEqual(parts.map(([value]) => value));
        },
      ),
      SEEDED,
    );
  });

  it.each([
    ['nothing', '', []],
    ['only comments', '# a\r\n---\r\n  # b\r\n', []],
    ['an empty list', 'kind: List\nitems:\n', []],
    ['a repeated key', `${named('first')}  name: last\n`, ['last']],
    ['a date', named('2024-01-01'), ['2024-01-01']],
    ['a merge key', `${HEADER}x: &m {name: merged}\nmetadata:\n  <<: *m\n`, ['merged']],
    ['an unknown tag', `${named('a')}x: !vault {b: !!binary YQ==}\n`, ['a']],
    ['a document end', `${named('a')}...\n---\n${named('b')}`, ['a', 'b']],
    ['a kind with items of its own', `${named('a')}items: 3\n`, ['a']],
  ])('reads %s', (_name, text, names) => {
    expect(namesIn(text)).toEqual(names);
  });

  it.each([
    [`${named('a')}---\n# c\n---\nkind: Pod\n`, 'document 2, line 7: apiVersion is missing'],
    [named('123'), 'document 1, line 1: metadata.name must be a string; quote it'],
    [`${named('a')}  namespace: [b]\n`, 'document 1, line 1: metadata.namespace must be a string; quote it'],
    [HEADER, 'document 1, line 1: metadata.name is missing'],
    [`${'['.repeat(12)}${']'.repeat(12)}`, 'document 1, line 1: lists nest deeper than 8'],
    ['&a [*a]', 'document 1, line 1: lists nest deeper than 8'],
  ])('refuses %j', (text, message) => {
    expect(errorOf(() => parseManifest(text))?.message).toBe(message);
  });

  it('names the document and line of a syntax error', () => {
    fc.assert(
      fc.property(fc.nat(5), fc.nat(5), fc.constantFrom('\n', '\r\n'), (documents, comments, newline) => {
        const before = `---\n${named('a')}`.repeat(documents) + `---\n${'# c\n'.repeat(comments)}${HEADER}`;
        const text = `${before}key: a: ${SECRET}\nmore: b\n`.replaceAll('\n', newline);
        expect(() => parseManifest(text)).toThrow(
          `document ${documents + 1}, line ${before.split('\n').length}: `,
        );
      }),
      SEEDED,
    );
  });

  it('raises only its own errors, which never quote a value', () => {
    const syntax = [
      '\n',
      '\n  ',
      ' ',
      ': ',
      '- ',
      '? ',
      '\t',
      '---',
      '...',
      '!!int ',
      '!<',
      '%TAG ! ',
      '%YAML ',
      '<<: ',
    ];
    const token = fc.constantFrom(...syntax, ...'[]{}"\'*&!|>%@,#\\\0'.split(''));
    const soup = fc.array(fc.oneof(token, token, fc.constant(SECRET)), { maxLength: 12 });
    fc.assert(
      fc.property(fc.constantFrom('', `${named('a')}key: `), soup, (start, tokens) => {
        const error = errorOf(() => parseManifest(start + tokens.join('')));
        fc.pre(error !== undefined);
        expect(error).toBeInstanceOf(ManifestError);
        expect(error.message).toMatch(/^document \d+, line \d+: [^\n]+$/);
        expect(error.message).not.toContain(SECRET);
      }),
      { ...SEEDED, numRuns: 3000 },
    );
  });

  it('reads as many objects as the limit and no more', () => {
    const document = `---\n${named('a')}`;
    expect(parseManifest(document.repeat(MAX_OBJECTS))).toHaveLength(MAX_OBJECTS);
    expect(() => parseManifest(document.repeat(MAX_OBJECTS + 1))).toThrow(`more than ${MAX_OBJECTS} objects`);
  });

  it('stops aliases that multiply, and nesting without end', () => {
    const levels = Array.from({ length: 7 }, (_, i) => `l${i + 1}: &l${i + 1} [${`*l${i},`.repeat(50)}]\n`);
    expect(() => parseManifest(`l0: &l0 []\n${levels.join('')}kind: List\nitems: *l7`)).toThrow('more than');
    expect(() => parseManifest('['.repeat(100_000))).toThrow(ManifestError);
  });
});
