import * as v from 'valibot';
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
  /** The resources that the server may patch, by API group. */
  adoptable: Record<string, string[]>;
  clientCertificates: { ca: string; names: string[]; required: boolean };
}

const Stored = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    defaults: v.nullish(v.record(v.string(), v.string()), {}),
    adoption: v.nullish(v.boolean(), true),
    recovery: v.nullish(v.boolean(), true),
    clusterRules: v.nullish(v.array(v.unknown()), []),
    certificates: v.nullish(
      v.object({
        source: v.picklist(['self', 'secret', 'cert-manager']),
        secretName: v.nullish(v.string(), ''),
      }),
      { source: 'self' },
    ),
    shutdownDelaySeconds: v.nullish(v.pipe(v.number(), v.minValue(0)), 0),
    adoptable: v.nullish(v.record(v.string(), v.array(v.string())), {}),
    clientCertificates: v.nullish(
      v.object({
        ca: v.nullish(v.string(), ''),
        names: v.nullish(v.array(v.string()), []),
        required: v.nullish(v.boolean(), false),
      }),
      {},
    ),
  }),
);

export function parseSettings(data: StringMap | undefined): Settings {
  const { success, output, issues } = v.safeParse(Stored, data?.['settings.json'] ?? '{}');
  if (!success)
    throw new Error(`${v.getDotPath(issues[0]) ?? 'settings.json'} is not valid: ${issues[0].message}`);
  const { defaults, clusterRules, shutdownDelaySeconds, ...settings } = output;
  const labels = Object.fromEntries(Object.entries(defaults).map(([key, value]) => [PREFIX + key, value]));
  const { policy, problems } = readPolicy({ labels }, BUILT_IN_POLICY);
  if (problems[0]) throw new Error(problems[0].message);
  return {
    ...settings,
    defaults: policy,
    clusterRules: readRules(clusterRules),
    shutdownDelay: shutdownDelaySeconds * 1000,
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
