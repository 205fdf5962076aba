import type { StringMap } from '../helm/object.js';

export type Selector = (labels: StringMap) => boolean;

const KEY = String.raw`((?:[a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][\w.-]*)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALS = new RegExp(String.raw`^${KEY}\s*(==|=|!=)\s*([\w.-]*)$`);
const IN_SET = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w.,\s-]*)\)$`);

function parseRequirement(text: string): Selector | undefined {
  const [, not, present] = EXISTS.exec(text) ?? [];
  if (present) return (labels) => Object.hasOwn(labels, present) === !not;
  const [, key, operator, list = ''] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (!key) return undefined;
  const values = new Set<string | undefined>(list.split(',').map((value) => value.trim()));
  const wanted = operator !== '!=' && operator !== 'notin';
  return (labels) => values.has(labels[key]) === wanted;
}

/** A label selector in kubectl's syntax, or nothing if the text is not one. */
export function parseSelector(text: string): Selector | undefined {
  const requirements = text.split(/,(?![^(]*\))/).map((part) => parseRequirement(part.trim()));
  if (!requirements.every((test) => test !== undefined)) return undefined;
  return (labels) => requirements.every((test) => test(labels));
}
