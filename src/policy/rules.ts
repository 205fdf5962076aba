import { groupKind, type ObjectRef, type StringMap } from '../helm/object.js';
import type { Owner } from '../helm/ownership.js';
import { readEach, readFields, readList, readYamlList, RuleError } from './rule-text.js';
import { parseSelector, type Selector } from './selector.js';

const MAX_TEXT = 1024;

export interface Rule {
  release: Owner;
  from?: Owner;
  names?: string[];
  kinds?: string[];
  selector?: Selector;
}

const NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;
const FIELDS = ['release', 'from', 'names', 'selector', 'kinds'];

export function isReleaseName(name: unknown): name is string {
  return typeof name === 'string' && name.length <= 53 && NAME.test(name);
}

export function isNamespaceName(name: unknown): name is string {
  return typeof name === 'string' && name.length <= 63 && NAME.test(name) && !name.includes('.');
}

/** Reads `NAME` or `NAMESPACE/NAME`. */
export function parseOwner(text: unknown, home: string): Owner | undefined {
  const [name, namespace = home, ...rest] = typeof text === 'string' ? text.split('/').toReversed() : [];
  return isReleaseName(name) && isNamespaceName(namespace) && !rest.length ? { namespace, name } : undefined;
}

function readSelector(text: unknown): Selector | undefined {
  if (text === undefined) return undefined;
  const selector = typeof text === 'string' && text.length <= MAX_TEXT ? parseSelector(text) : undefined;
  if (!selector) throw new RuleError('selector must be a label selector such as "app=web,tier in (a,b)"');
  return selector;
}

function readRule(rule: unknown, home: string | undefined): Rule {
  const raw = readFields(rule, home ? FIELDS : [...FIELDS, 'namespace']);
  const namespace = home ?? raw.namespace;
  if (!isNamespaceName(namespace)) throw new RuleError("namespace must name the release's namespace");
  if (!isReleaseName(raw.release)) throw new RuleError('release must be a Helm release name, in lower case');
  const from = parseOwner(raw.from, namespace);
  if (raw.from !== undefined && !from) throw new RuleError('from must be a release: NAME or NAMESPACE/NAME');
  if (from?.name === raw.release && from.namespace === namespace) throw new RuleError('from equals release');
  if (raw.names === undefined && raw.selector === undefined)
    throw new RuleError('it needs names or a selector');
  return {
    release: { namespace, name: raw.release },
    from,
    names: readList(raw.names, 'names', /^[^\s/[\]{}]+$/, 'names, which may use * and ?'),
    kinds: readList(raw.kinds, 'kinds', /^[a-z][a-z0-9.-]*$/i, 'kinds such as ConfigMap')?.map((k) =>
      k.toLowerCase(),
    ),
    selector: readSelector(raw.selector),
  };
}

/** Rules of the namespace `home`; without one, cluster rules, which each name their namespace. */
export function readRules(raw: unknown, home?: string): Rule[] {
  return readEach(raw, '- release: NAME', (rule) => readRule(rule, home));
}

export function parseRules(text: string, home: string): Rule[] {
  return readRules(readYamlList(text), home);
}

/** Matches `*` and `?` without a regular expression, whose backtracking a tenant's rule could blow up. */
export function matchesGlob(glob: string, name: string): boolean {
  let [g, n, star, resume] = [0, 0, -1, 0];
  while (n < name.length) {
    if (glob[g] === '*') [star, resume] = [g++, n];
    else if (glob[g] === '?' || glob[g] === name[n]) [g, n] = [g + 1, n + 1];
    else if (star < 0) return false;
    else [g, n] = [star + 1, ++resume];
  }
  while (glob[g] === '*') g++;
  return g === glob.length;
}

export function namesKind(rule: Pick<Rule, 'kinds'>, ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return [ref.kind, groupKind(ref)].some((kind) => rule.kinds?.includes(kind.toLowerCase()));
}

export function matchesRule(rule: Rule, ref: ObjectRef, labels: StringMap): boolean {
  return (
    (!rule.kinds || namesKind(rule, ref)) &&
    (rule.names?.some((glob) => matchesGlob(glob, ref.name)) ?? true) &&
    (rule.selector?.(labels) ?? true)
  );
}
