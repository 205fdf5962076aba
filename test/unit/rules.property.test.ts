import fc from 'fast-check';
import yaml from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { MAX_RULES, RuleError } from '../../src/policy/rule-text.js';
import { matchesGlob, parseRules, readRules } from '../../src/policy/rules.js';
import { parseSelector } from '../../src/policy/selector.js';
import { errorOf, SEEDED } from './fixtures.js';

const VALID = '- {release: web, names: [a]}\n';

describe('parseRules', () => {
  it('reads YAML and JSON alike', () => {
    const rule = fc.record({
      release: fc.stringMatching(/^[a-z0-9]{1,10}$/),
      names: fc.array(fc.stringMatching(/^[a-z0-9*?.:-]{1,8}$/), { minLength: 1 }),
    });
    fc.assert(
      fc.property(fc.array(rule), fc.boolean(), (rules, json) => {
        expect(parseRules(json ? JSON.stringify(rules) : yaml.dump(rules), 'apps')).toEqual(
          rules.map(({ release, names }) => ({ release: { namespace: 'apps', name: release }, names })),
        );
      }),
      SEEDED,
    );
  });

  it('raises only RuleError', () => {
    const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant('web'));
    const rule = fc.dictionary(
      fc.constantFrom('release', 'from', 'names', 'kinds', 'selector', '__proto__'),
      value,
    );
    const input = fc.oneof(
      fc.string({ unit: fc.constantFrom(...'-: \n[]{}*&!"a%|'.split('')) }),
      fc.string({ unit: 'binary' }),
      rule.map((fields) => JSON.stringify([{ release: 'web', ...fields }])),
    );
    fc.assert(
      fc.property(input, (text) => {
        expect(errorOf(() => parseRules(text, 'apps')) ?? new RuleError()).toBeInstanceOf(RuleError);
      }),
      { ...SEEDED, numRuns: 1500 },
    );
  });

  it.each([
    ['', []],
    ['# none yet\n', []],
    ['- {release: 007, names: a}', [{ release: { name: '007' }, names: ['a'] }]],
    ['- {release: a, from: b, names: a}', [{ from: { namespace: 'apps', name: 'b' } }]],
    ['- {release: a, from: old/a, names: a}', [{ from: { namespace: 'old', name: 'a' } }]],
    [`${VALID}---\n${VALID}`.replaceAll('\n', '\r\n'), [{ names: ['a'] }, { names: ['a'] }]],
  ])('reads %j', (text, rules) => {
    expect(parseRules(text, 'apps')).toMatchObject(rules);
  });

  it.each([
    ['release: web', 'must be a list'],
    [`${VALID}- web`, 'rule 2: it must be a mapping'],
    ['- {release: web}', 'needs names or a selector'],
    ['- {release: Web, names: a}', 'in lower case'],
    ['- {release: web, name: a}', 'unknown field "name"; allowed: release'],
    ['- {release: web, names: a, namespace: other}', 'unknown field "namespace"'],
    ['- {release: web, names: a, from: apps/web}', 'from equals release'],
    ['- {release: web, names: a, from: a/b/c}', 'from must be'],
    ['- {release: web, names: []}', 'names must be'],
    ['- {release: web, names: ["[ab]"]}', 'names must be'],
    ['- {release: web, selector: ""}', 'selector must be'],
    ['- {release: web, release: api, names: a}', 'line 1: duplicated mapping key'],
    ['- release: web\n  names: [*-db]', 'quote a name that starts with *'],
  ])('refuses %j', (text, message) => {
    expect(() => parseRules(text, 'apps')).toThrow(message);
  });

  it('has limits', () => {
    expect(parseRules(VALID.repeat(MAX_RULES), 'apps')).toHaveLength(MAX_RULES);
    expect(() => parseRules(VALID.repeat(MAX_RULES + 1), 'apps')).toThrow('more than');
    expect(() => parseRules('#'.repeat(65_537), 'apps')).toThrow('longer than');
    expect(() => parseRules('['.repeat(60_000), 'apps')).toThrow(RuleError);
  });

  it('wants a namespace in a cluster rule', () => {
    const rule = { release: 'web', names: ['a'] };
    expect(() => readRules([rule])).toThrow('rule 1: namespace must');
    expect(readRules([{ ...rule, namespace: 'x' }])[0]?.release).toEqual({ namespace: 'x', name: 'web' });
  });
});

describe('matchesGlob', () => {
  it('agrees with a regular expression', () => {
    const over = (letters: string) =>
      fc.string({ unit: fc.constantFrom(...letters.split('')), maxLength: 6 });
    fc.assert(
      fc.property(over('ab.*?'), over('ab.'), (glob, name) => {
        const pattern = glob.replaceAll('.', '\\.').replaceAll('?', '.').replaceAll('*', '.*');
        expect(matchesGlob(glob, name)).toBe(new RegExp(`^${pattern}$`).test(name));
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });

  it('answers a glob that would stall one', () => {
    expect(matchesGlob(`${'*a'.repeat(120)}b`, 'a'.repeat(253))).toBe(false);
  });
});

describe('parseSelector', () => {
  it('selects as Kubernetes does', () => {
    const key = fc.constantFrom('app', 'example.com/tier', 'in', 'constructor');
    const value = fc.constantFrom('a', 'b.1', '');
    type Labels = Map<string, string>;
    const requirement = fc
      .tuple(key, value, value)
      .chain(([k, v, w]) =>
        fc.constantFrom<[string, (labels: Labels) => boolean]>(
          [k, (labels) => labels.has(k)],
          [`!${k}`, (labels) => !labels.has(k)],
          [`${k}=${v}`, (labels) => labels.get(k) === v],
          [`${k} == ${v}`, (labels) => labels.get(k) === v],
          [`${k}!=${v}`, (labels) => labels.get(k) !== v],
          [`${k} in (${v}, ${w})`, (labels) => labels.get(k) === v || labels.get(k) === w],
          [`${k} notin (${v},${w})`, (labels) => labels.get(k) !== v && labels.get(k) !== w],
        ),
      );
    fc.assert(
      fc.property(
        fc.array(requirement, { minLength: 1, maxLength: 3 }),
        fc.array(fc.tuple(key, value)),
        (parts, labels) => {
          const selector = parseSelector(parts.map(([text]) => text).join(', '));
          expect(selector?.(Object.fromEntries(labels))).toBe(
            parts.every(([, holds]) => holds(new Map(labels))),
          );
        },
      ),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  it.each(['', 'a,', '=a', 'a=b=c', 'a in (b', 'a in b', 'a b', '!a=b', 'a=*', 'app: web'])(
    'refuses %j',
    (text) => {
      expect(parseSelector(text)).toBeUndefined();
    },
  );
});
