import { isDeepStrictEqual } from 'node:util';
import type { Webhook, WebhookConfiguration, WebhookRule } from '../cluster/configurations.js';
import { RELEASE_NAME, RELEASE_NAMESPACE } from '../helm/ownership.js';
import type { ExtraReviews } from '../lock/extra-reviews.js';
import { UID_PREFIX } from '../lock/unmarked.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { isPrevious, needsNewPath, newPath, shortNameOf } from './webhook-paths.js';

// The parts of the webhook configurations that depend on the cluster, and so cannot come from the chart.

export interface Needs extends ExtraReviews {
  /** The API groups that the cluster serves. */
  groups: string[];
  /** Where protection may refuse an upgrade, and so the pruning with which that begins. */
  protectedNamespaces: string[];
  /** The webhooks that an upgrade from 0.1.0 kept are `needed` until the API server reaches a new replica. */
  previousWebhooks: 'needed' | 'replaced';
}

/** These groups get no wildcard rule. The core group has its own list. Kubernetes writes to the others constantly, or needs them to start. */
const SKIPPED_GROUPS = new Set([
  '',
  'admissionregistration.k8s.io',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'certificates.k8s.io',
  'coordination.k8s.io',
  'events.k8s.io',
]);

/** The core group but for Events, Nodes, Namespaces and Pods. Kubernetes adds no resources to it. */
const CORE = [
  'configmaps',
  'endpoints',
  'limitranges',
  'persistentvolumeclaims',
  'persistentvolumes',
  'podtemplates',
  'replicationcontrollers',
  'resourcequotas',
  'secrets',
  'serviceaccounts',
  'services',
];

/** The API server accepts an expression of 100,000 characters. Past this, the webhook is not narrowed. */
const MAX_CONDITION = 50_000;
const CONDITION_NAME = 'needed-by-a-lock';

function rule(operations: string[], apiGroups: string[], resources: string[], scope = '*'): WebhookRule {
  return { operations, apiGroups, apiVersions: ['*'], resources, scope };
}

function rulesFor(operations: string[], { groups }: Needs, moreCore: string[], scope = '*'): WebhookRule[] {
  // EndpointSlices change with every Pod, and a chart's own matter only when they are deleted.
  const wanted = (group: string): boolean =>
    !SKIPPED_GROUPS.has(group) && (group !== 'discovery.k8s.io' || operations.includes('DELETE'));
  return [
    rule(operations, [''], [...CORE, ...moreCore], scope),
    rule(operations, groups.filter(wanted), ['*'], scope),
  ];
}

function deleteRule(resource: string): WebhookRule {
  const [plural = '', ...group] = resource.split('.');
  return rule(['DELETE'], [group.join('.')], [plural]);
}

/** By the webhook's name. The chart gives the rules of all others, and its confinement policy lists these names. */
const RULES: Record<string, (needs: Needs) => WebhookRule[]> = {
  objects: (needs) => rulesFor(['CREATE', 'DELETE'], needs, []),
  'objects-elsewhere': (needs) => rulesFor(['DELETE'], needs, ['pods'], 'Namespaced'),
  'objects-strict': (needs) => rulesFor(['CREATE', 'DELETE'], needs, ['pods'], 'Namespaced'),
  'writes-strict': (needs) => rulesFor(['CREATE', 'UPDATE'], needs, ['pods'], 'Namespaced'),
  'late-writes': (needs) =>
    needs.writers.length ? rulesFor(['CREATE', 'UPDATE'], needs, ['pods', 'namespaces']) : [],
  'extra-deletes': ({ deletes }) => deletes.map(deleteRule),
  'owner-changes': (needs) => rulesFor(['UPDATE'], needs, ['pods', 'namespaces']),
  handover: (needs) => rulesFor(['UPDATE'], needs, ['pods', 'namespaces']),
};

const annotation = (key: string): string => `object.metadata.annotations['${key}']`;

/** The condition that narrows a webhook to what the locks need. A JSON string is a CEL string too. */
const CONDITIONS: Record<string, (needs: Needs) => string> = {
  'late-writes': ({ writers }) =>
    `request.userInfo.username + ' ' + ${annotation(RELEASE_NAMESPACE)} + '/' + ${annotation(RELEASE_NAME)} in ${JSON.stringify(writers)}`,
  'extra-deletes': ({ uids }) =>
    `request.resource.resource == 'leases' || oldObject.metadata.uid.substring(0, ${UID_PREFIX}) in ${JSON.stringify(uids)}`,
  // Superseding a deployed revision and deleting a superseded one are routine. They matter only in these cases.
  'record-changes': ({ releases, protectedNamespaces }) =>
    [
      "(request.operation == 'DELETE' ? oldObject.metadata.labels.status != 'superseded'",
      ": oldObject.metadata.labels.status != 'deployed' || object.metadata.labels.status != 'superseded')",
      `|| request.namespace + '/' + oldObject.metadata.labels.name in ${JSON.stringify(releases)}`,
      `|| request.operation == 'DELETE' && request.namespace in ${JSON.stringify(protectedNamespaces)}`,
    ].join(' '),
};

function withCondition({ matchConditions = [] }: Webhook, expression: string): Webhook['matchConditions'] {
  const others = matchConditions.filter(({ name }) => name !== CONDITION_NAME);
  return expression.length <= MAX_CONDITION ? [...others, { name: CONDITION_NAME, expression }] : others;
}

function changesOfPrevious({ rules }: Webhook, { previousWebhooks }: Needs): [string, unknown][] {
  return previousWebhooks === 'replaced' && rules?.length ? [['rules', []]] : [];
}

function changesOf(webhook: Webhook, needs: Needs, now: number, started: number): [string, unknown][] {
  const name = shortNameOf(webhook);
  const changes: [string, unknown][] = [];
  const rules = RULES[name]?.(needs);
  if (rules && !isDeepStrictEqual(rules, webhook.rules ?? [])) changes.push(['rules', rules]);
  const expression = CONDITIONS[name]?.(needs);
  const conditions = expression && withCondition(webhook, expression);
  if (conditions && !isDeepStrictEqual(conditions, webhook.matchConditions))
    changes.push(['matchConditions', conditions]);
  if (needsNewPath(webhook, now, started)) {
    const [{ url }, path] = [webhook.clientConfig, newPath(webhook, now)];
    // The URL's start is kept as it was typed, because the confinement policy compares it as text.
    const origin = url?.split('/', 3).join('/');
    changes.push(origin ? ['clientConfig/url', origin + path] : ['clientConfig/service/path', path]);
  }
  return changes;
}

/** What a configuration lacks. `started` is when this replica started. */
export function configurationPatch(
  { webhooks = [] }: WebhookConfiguration,
  needs: Needs,
  now: number,
  started: number,
): Patch {
  return webhooks.flatMap((webhook, index) =>
    (isPrevious(webhook) ? changesOfPrevious(webhook, needs) : changesOf(webhook, needs, now, started)).map(
      ([field, value]) => ({
        op: 'add' as const,
        path: `/webhooks/${index}/${field}`,
        value,
      }),
    ),
  );
}
