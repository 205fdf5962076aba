import type { Metadata } from '../helm/object.js';
import { BUILT_IN_POLICY, readPolicy } from '../policy/policy.js';

export interface InvalidPolicy {
  code: 'InvalidPolicy';
  namespace: string;
  problems: string[];
  /** False for a problem that is already stored, which is only reported. */
  refuse?: false;
}

/** Refuses the problems that a write introduces. Old ones must not block unrelated changes. */
export function judgePolicy(namespace: Metadata, old: Metadata = {}): InvalidPolicy | undefined {
  const changed = (key: string): boolean =>
    namespace.labels?.[key] !== old.labels?.[key] || namespace.annotations?.[key] !== old.annotations?.[key];
  const problems = readPolicy(namespace, BUILT_IN_POLICY).problems.filter(({ key }) => changed(key));
  if (!problems.length) return undefined;
  return {
    code: 'InvalidPolicy',
    namespace: namespace.name ?? '',
    problems: problems.map(({ message }) => message),
  };
}
