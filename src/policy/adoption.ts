import { HOOK_ANNOTATION } from '../helm/contents.js';
import { groupKind, type Metadata, type ObjectRef } from '../helm/object.js';
import { ADOPTED_BY, MANAGED_BY, ownerOf, sameOwner, wasGivenUpBy } from '../helm/ownership.js';
import type { Owner, Standing } from '../helm/ownership.js';
import type { Policy } from './policy.js';
import { isReleaseName, matchesRule, namesKind, type Rule } from './rules.js';

/** Losing one of these loses data, so a glob is not enough to adopt it. */
const PRECIOUS = new Set([
  'CustomResourceDefinition.apiextensions.k8s.io',
  'Namespace',
  'PersistentVolume',
  'PersistentVolumeClaim',
]);

/** Kubernetes writes these itself, often with labels copied from their source. */
const GENERATED = new Set([
  'Endpoints',
  'EndpointSlice.discovery.k8s.io',
  'Event',
  'Event.events.k8s.io',
  'Lease.coordination.k8s.io',
  'Node',
]);

const OTHER_TOOLS: [key: string, tool: string][] = [
  ['argocd.argoproj.io/tracking-id', 'Argo CD'],
  ['argocd.argoproj.io/instance', 'Argo CD'],
  ['kustomize.toolkit.fluxcd.io/name', "Flux's Kustomize controller"],
];

export function isGenerated(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return GENERATED.has(groupKind(ref));
}

/** Who else manages this object, if anyone. Policy never adopts such an object. */
export function otherManagerOf({ labels = {}, annotations = {}, ...metadata }: Metadata): string | undefined {
  if (metadata.ownerReferences?.some((owner) => owner.controller)) return 'a controller';
  if (labels.owner === 'helm' || HOOK_ANNOTATION in annotations) return 'Helm, as a record or hook';
  const tool = OTHER_TOOLS.find(([key]) => key in labels || key in annotations)?.[1];
  if (tool) return tool;
  // Tracking by the instance label leaves only the field manager to show Argo CD.
  if (metadata.managedFields?.some((e) => !e.subresource && e.manager?.startsWith('argocd-')))
    return 'Argo CD';
  const managedBy = labels[MANAGED_BY];
  return managedBy && managedBy.toLowerCase() !== 'helm' ? managedBy : undefined;
}

/** The release that policy names for an object. */
export interface Claim {
  release: Owner;
  /** A `from` rule: it may move the object although its owner is installed. */
  handover: boolean;
}

/** The first matching rule decides; failing that, the instance label. */
export function claimFor(ref: ObjectRef, metadata: Metadata, rules: Rule[]): Claim | undefined {
  const { [HOOK_ANNOTATION]: hook, ...annotations } = metadata.annotations ?? {};
  // `otherManagerOf` would rule out every hook, so the hook annotation is hidden from it. Only a rule may adopt
  // a hook, and `Adopter` checks that the hook is the release's own.
  const other = otherManagerOf({ ...metadata, annotations });
  if (metadata.deletionTimestamp || isGenerated(ref) || other) return undefined;
  const claim = claimByRule(ref, metadata, rules);
  if (claim === 'given-up') return undefined;
  return claim ?? (hook === undefined ? claimByLabel(ref, metadata) : undefined);
}

function claimByRule(ref: ObjectRef, metadata: Metadata, rules: Rule[]): Claim | 'given-up' | undefined {
  const owner = ownerOf(metadata);
  const precious = PRECIOUS.has(groupKind(ref));
  const rule = rules.find(
    (candidate) =>
      matchesRule(candidate, ref, metadata.labels ?? {}) &&
      (!precious || namesKind(candidate, ref)) &&
      (!candidate.from || sameOwner(owner, candidate.from) || sameOwner(owner, candidate.release)),
  );
  if (!rule) return undefined;
  const handover = rule.from !== undefined;
  return !handover && wasGivenUpBy(metadata, rule.release) ? 'given-up' : { release: rule.release, handover };
}

function claimByLabel(ref: ObjectRef, metadata: Metadata): Claim | undefined {
  const owner = ownerOf(metadata);
  const name = metadata.labels?.['app.kubernetes.io/instance'];
  if (PRECIOUS.has(groupKind(ref)) || !ref.namespace || !isReleaseName(name)) return undefined;
  const release = { namespace: ref.namespace, name };
  // An adopted object keeps its old instance label until the new release deploys, so the label is stale.
  const promisedElsewhere = metadata.annotations?.[ADOPTED_BY] && owner && !sameOwner(owner, release);
  return promisedElsewhere ? undefined : { release, handover: false };
}

/** Whether the policy's author may patch this resource, named like `deployments.apps`. */
export function inScope(policy: Policy, resource: string): boolean {
  return policy.scope?.includes(resource) ?? true;
}

export function mayAdopt(claim: Claim, standing: Standing, policy: Policy): boolean {
  if (policy.adopt === 'never' || standing === 'own') return false;
  return claim.handover || standing === 'unowned' || (standing === 'orphaned' && policy.adopt === 'orphaned');
}
