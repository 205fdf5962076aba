import yaml from 'js-yaml';
import { isMapping } from '../helm/object.js';

// Reading a list of rules from an annotation, with errors that name the rule and the cause.

export const MAX_RULES = 200;
const MAX_RULES_BYTES = 65_536;
const MAX_ENTRIES = 200;

export class RuleError extends Error {}

/** The value of an annotation that should hold a list. Several YAML documents are joined. */
export function readYamlList(text: string): unknown {
  if (text.length > MAX_RULES_BYTES) throw new RuleError(`it is longer than ${MAX_RULES_BYTES} characters`);
  let documents: unknown[];
  try {
    // Every scalar is text, so that a release named 007 keeps its name.
    documents = yaml.loadAll(text, null, { schema: yaml.FAILSAFE_SCHEMA }).filter((doc) => doc !== null);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw new RuleError('it is nested too deeply');
    const hint = /alias/.test(error.reason) ? '; quote a name that starts with *' : '';
    throw new RuleError(`line ${(error.mark?.line ?? 0) + 1}: ${error.reason}${hint}`);
  }
  return documents.every(Array.isArray) ? documents.flat() : documents[0];
}

/** `start` shows how a rule begins. */
export function readEach<T>(raw: unknown, start: string, read: (rule: unknown) => T): T[] {
  if (!Array.isArray(raw)) throw new RuleError(`it must be a list of rules, each starting with "${start}"`);
  if (raw.length > MAX_RULES) throw new RuleError(`there are more than ${MAX_RULES} rules`);
  return raw.map((rule, index) => {
    try {
      return read(rule);
    } catch (error) {
      throw error instanceof RuleError ? new RuleError(`rule ${index + 1}: ${error.message}`) : error;
    }
  });
}

export function readFields(raw: unknown, allowed: string[]): Record<string, unknown> {
  if (!isMapping(raw)) throw new RuleError('it must be a mapping');
  const stray = Object.keys(raw).find((field) => !allowed.includes(field));
  if (stray === undefined) return raw;
  throw new RuleError(`unknown field ${JSON.stringify(stray.slice(0, 63))}; allowed: ${allowed.join(', ')}`);
}

/** A single value counts as a list of one. */
export function readList(
  value: unknown,
  field: string,
  pattern: RegExp,
  example: string,
): string[] | undefined {
  if (value === undefined) return undefined;
  const list: unknown[] = Array.isArray(value) ? value : [value];
  const valid = (item: unknown): item is string =>
    typeof item === 'string' && item.length <= 253 && pattern.test(item);
  if (list.length > 0 && list.length <= MAX_ENTRIES && list.every(valid)) return list;
  throw new RuleError(`${field} must be a list of 1 to ${MAX_ENTRIES} ${example}`);
}
