import type { StringMap } from '../helm/object.js';
import { BUILT_IN_POLICY, PREFIX, readPolicy, type Policy } from './policy.js';
import { readRules, type Rule } from './rules.js';

/** The name of the chart's ConfigMap, service account and both webhook configurations. */
export const INSTALLATION = 'helm-guard';

/** Cluster-wide settings, from the chart's ConfigMap. */
export interface Settings {
  defaults: Policy;
  adoption: boolean;
  recovery: boolean;
  clusterRules: Rule[];
  certificates: { source: 'self' | 'secret' | 'cert-manager'; secretName: string };
  shutdownDelay: number;
  /** Where pods may send reviews from. */
  trustedNamespaces: string[];
}

interface Stored {
  defaults?: StringMap;
  adoption?: boolean;
  recovery?: boolean;
  clusterRules?: unknown;
  certificates?: Settings['certificates'];
  shutdownDelaySeconds?: number;
  trustedNamespaces?: string[];
}

export function parseSettings(data: StringMap | undefined): Settings {
  const stored = JSON.parse(data?.['settings.json'] ?? '{}') as Stored;
  const labels = Object.fromEntries(Object.entries(stored.defaults ?? {}).map(([k, v]) => [PREFIX + k, v]));
  const { policy, problems } = readPolicy({ labels }, BUILT_IN_POLICY);
  if (problems[0]) throw new Error(problems[0].message);
  return {
    defaults: policy,
    adoption: stored.adoption ?? true,
    recovery: stored.recovery ?? true,
    clusterRules: readRules(stored.clusterRules ?? []),
    certificates: stored.certificates ?? { source: 'self', secretName: '' },
    shutdownDelay: (stored.shutdownDelaySeconds ?? 0) * 1000,
    trustedNamespaces: stored.trustedNamespaces ?? [],
  };
}

/** The policy that holds in a namespace, less the features that the chart turned off. */
export function effectivePolicy(policy: Policy, settings: Settings): Policy {
  return {
    ...policy,
    adopt: settings.adoption ? policy.adopt : 'never',
    recover: settings.recovery ? policy.recover : 'manual',
  };
}

/** On a dry-run record, asks the webhook to say that it is there. */
export const PROBE_LABEL = `${PREFIX}probe`;
