import type { Metadata, StringMap } from '../helm/object.js';
import { ADOPTED_BY, ADOPTED_FROM } from '../helm/ownership.js';
import { parseDuration } from './duration.js';
import { parseProtectRules, type ProtectRule } from './protect-rules.js';
import { RuleError } from './rule-text.js';
import { parseRules, type Rule } from './rules.js';

export const PREFIX = 'helm-guard.io/';
export const RULES_ANNOTATION = `${PREFIX}adopt-rules`;
export const PROTECT_LABEL = `${PREFIX}protect`;
export const PROTECT_ANNOTATION = `${PREFIX}protect-rules`;
/** The resources that the policy's author may patch. The webhook writes it; it is absent for all of them. */
export const SCOPE_ANNOTATION = `${PREFIX}adopt-scope`;

const CHOICES = {
  mode: ['enforce', 'warn', 'audit', 'off'],
  adopt: ['never', 'unowned', 'orphaned'],
  recover: ['auto', 'manual'],
  'on-outage': ['allow', 'deny'],
  protect: ['none', 'uninstall', 'all'],
} as const;
type Choice<Label extends keyof typeof CHOICES> = (typeof CHOICES)[Label][number];
export type Mode = Choice<'mode'>;

const LABELS = [...Object.keys(CHOICES), 'stale-after'].map((label) => PREFIX + label);
/** A Namespace can be adopted too. */
const ANNOTATIONS = [RULES_ANNOTATION, PROTECT_ANNOTATION, SCOPE_ANNOTATION, ADOPTED_BY, ADOPTED_FROM];
const MIN_STALE_AFTER = 5000;

export interface Policy {
  mode: Mode;
  adopt: Choice<'adopt'>;
  recover: Choice<'recover'>;
  onOutage: Choice<'on-outage'>;
  staleAfter: number;
  rules: Rule[];
  scope?: string[];
  protect: Choice<'protect'>;
  protectRules: ProtectRule[];
  /** Why the stored protection is not what its author wrote, if it is not. */
  protectProblem?: string;
}

export const BUILT_IN_POLICY: Policy = {
  mode: 'enforce',
  adopt: 'never',
  recover: 'auto',
  onOutage: 'allow',
  staleAfter: 30 * 60_000,
  rules: [],
  protect: 'none',
  protectRules: [],
};

/** What is wrong with one label or annotation. */
export interface Problem {
  key: string;
  message: string;
}

function readLabels(labels: StringMap, defaults: Policy, problems: Problem[]): Policy {
  const report = (key: string, allowed: string): void => {
    problems.push({ key, message: `${key}=${labels[key]} is not valid; allowed: ${allowed}` });
  };
  const choose = <Label extends keyof typeof CHOICES>(label: Label): Choice<Label> | undefined => {
    const choices: readonly Choice<Label>[] = CHOICES[label];
    const choice = choices.find((value) => value === labels[PREFIX + label]);
    if (!choice && PREFIX + label in labels) report(PREFIX + label, choices.join(', '));
    return choice;
  };
  const staleKey = `${PREFIX}stale-after`;
  const staleAfter = parseDuration(labels[staleKey] ?? '') ?? 0;
  if (staleKey in labels && staleAfter < MIN_STALE_AFTER)
    report(staleKey, 'a duration from 5s, such as 90s or 1h30m');

  for (const key of Object.keys(labels)) {
    if (key.startsWith(PREFIX) && !LABELS.includes(key)) report(key, `the labels ${LABELS.join(', ')}`);
  }
  return {
    mode: choose('mode') ?? defaults.mode,
    adopt: choose('adopt') ?? defaults.adopt,
    recover: choose('recover') ?? defaults.recover,
    onOutage: choose('on-outage') ?? defaults.onOutage,
    staleAfter: staleAfter >= MIN_STALE_AFTER ? staleAfter : defaults.staleAfter,
    rules: [],
    protect: choose('protect') ?? defaults.protect,
    protectRules: [],
  };
}

/** A namespace's policy. A bad label reads as its default, and bad rules read as none. */
export function readPolicy(namespace: Metadata, defaults: Policy): { policy: Policy; problems: Problem[] } {
  const problems: Problem[] = [];
  const policy = readLabels(namespace.labels ?? {}, defaults, problems);
  const annotations = namespace.annotations ?? {};
  policy.scope = annotations[SCOPE_ANNOTATION]?.split(',');
  for (const key of Object.keys(annotations)) {
    if (!key.startsWith(PREFIX) || ANNOTATIONS.includes(key)) continue;
    const hint = LABELS.includes(key)
      ? 'is a label, and has no effect as an annotation'
      : `is not valid; allowed: ${RULES_ANNOTATION}, ${PROTECT_ANNOTATION}`;
    problems.push({ key, message: `${key} ${hint}` });
  }
  const read = <T>(key: string, parse: (text: string) => T[]): T[] | undefined => {
    try {
      return parse(annotations[key] ?? '');
    } catch (error) {
      if (!(error instanceof RuleError)) throw error;
      problems.push({ key, message: `${key}: ${error.message}` });
      return undefined;
    }
  };
  const rules = read(RULES_ANNOTATION, (text) => parseRules(text, namespace.name ?? ''));
  policy.rules = rules ?? [];
  // Without its rules, the instance label could give objects to a release that the author ruled out.
  if (!rules) policy.adopt = 'never';
  policy.protectRules = read(PROTECT_ANNOTATION, parseProtectRules) ?? [];
  policy.protectProblem = problems.find(({ key }) => key.startsWith(PROTECT_LABEL))?.message;
  return { policy, problems };
}

/** Changes whenever a namespace's adoption could reach different objects. */
export function adoptionSignature({ labels, annotations }: Metadata): string {
  const settings = [labels?.[`${PREFIX}mode`], labels?.[`${PREFIX}adopt`]];
  return JSON.stringify([...settings, annotations?.[RULES_ANNOTATION], annotations?.[SCOPE_ANNOTATION]]);
}
