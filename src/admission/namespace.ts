import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../findings/finding.js';
import { describeObject } from '../helm/object.js';
import { accessOf, EVERY_KIND, type Access } from '../cluster/access.js';
import { resourceName, type Resource } from '../kube/discovery.js';
import { Owners } from '../cluster/owners.js';
import { annotate } from '../mutators/metadata-patch.js';
import { adviceToGrant, isAdoptable } from '../policy/adoptable.js';
import { adoptionSignature, SCOPE_ANNOTATION, type Policy } from '../policy/policy.js';
import { namesKind } from '../policy/rules.js';
import { judgePolicy } from '../validators/namespace-policy.js';
import { failureOf, within } from './deadline.js';
import type { Context } from './context.js';
import { CLEAN, type Outcome, type Review } from './review.js';

const PREVIEW_LINES = 20;
const PREVIEW_TIME = 3000;
/** A tenant is refused after this share of the review's time, because at the deadline the outage policy would allow the write. */
const SCOPE_SHARE = 0.9;

function changesAdoption({ object, old }: Review): boolean {
  return adoptionSignature(object.metadata) !== adoptionSignature(old?.metadata ?? {});
}

async function permitted(
  verb: string,
  namespace: string,
  access: Access,
  context: Context,
): Promise<Resource[] | 'all'> {
  if (await access(verb, EVERY_KIND, { namespace })) return 'all';
  const kinds = await context.adopter.kinds(namespace);
  const allowed = await Promise.all(kinds.map((kind) => access(verb, kind, { namespace })));
  return kinds.filter((_, index) => allowed[index]);
}

async function preview(review: Review, policy: Policy, context: Context): Promise<string[]> {
  const namespace = review.ref.name;
  const listable = await permitted('list', namespace, accessOf(context.kube, review.user), context);
  const owners = new Owners(context.records);
  const verb = policy.mode === 'enforce' ? 'will be' : 'would, in enforce mode, be';
  const lines: string[] = [];
  const kinds = listable === 'all' ? await context.adopter.kinds(namespace) : listable;
  const walk = context.adopter.visit(kinds, namespace, async ({ ref, resource, object }) => {
    const adoption = await context.adopter.decide(ref, resource, object.metadata, owners, policy);
    if (!adoption) return;
    const outcome = isAdoptable(context.policies.settings, resource)
      ? `${verb} adopted by release ${adoption.release.name}`
      : `cannot be adopted by policy: ${adviceToGrant(resource, resourceName(resource))}`;
    lines.push(`${describeObject(ref)} ${outcome}.`);
  });
  const complete = await Promise.race([
    walk.then(
      () => true,
      () => false,
    ),
    sleep(PREVIEW_TIME, false, { ref: false }),
  ]);
  const shown = lines.toSorted().slice(0, PREVIEW_LINES);
  if (lines.length > shown.length) shown.push(`and ${lines.length - shown.length} more.`);
  return complete ? shown : [...shown, 'this preview is incomplete: not every kind could be listed in time.'];
}

/** The named kinds that policy cannot reach. A plural or short name is no error: its CRD could come later. */
async function unreachableKinds({ rules }: Policy, { discovery, policies }: Context): Promise<string[]> {
  const named = [...new Set(rules.flatMap((rule) => rule.kinds ?? []))];
  const installed = named.length ? await discovery.stored() : [];
  return named.flatMap((kind) => {
    const resource = installed.find((candidate) => namesKind({ kinds: [kind] }, candidate));
    if (!resource)
      return `no installed kind is called ${kind}; write kinds as manifests do, such as ConfigMap.`;
    const reachable = !resource.namespaced || isAdoptable(policies.settings, resource);
    return reachable
      ? []
      : `no ${resource.kind} can be adopted by policy: ${adviceToGrant(resource, resourceName(resource))}.`;
  });
}

/** Refuses bad policy in every mode, and previews what good policy will adopt. */
export async function reviewNamespace(review: Review, context: Context): Promise<Outcome> {
  const invalid = judgePolicy(review.object.metadata, review.old?.metadata);
  if (invalid) return { findings: [invalid], mode: 'enforce' };
  const policy = context.policies.read(review.object.metadata);
  if (!changesAdoption(review) || policy.mode === 'off') return CLEAN;
  const idle = policy.rules.length ? ['these rules adopt nothing while helm-guard.io/adopt is never.'] : [];
  const lines = policy.adopt === 'never' ? idle : review.old ? await preview(review, policy, context) : [];
  lines.push(...(await unreachableKinds(policy, context)));
  return { findings: lines.map((text): Finding => ({ code: 'AdoptionPreview', text })), mode: 'enforce' };
}

/** Limits a policy to the kinds that its author may patch, so that it lends nobody our privileges. */
export async function scopeNamespace(review: Review, context: Context): Promise<Outcome> {
  if (!changesAdoption(review)) return CLEAN;
  const { metadata } = review.object;
  const adopts = context.policies.read(metadata).adopt !== 'never';
  const kinds = adopts
    ? await permitted('patch', review.ref.name, accessOf(context.kube, review.user), context)
    : 'all';
  const scope = kinds === 'all' ? undefined : kinds.map(resourceName).toSorted().join(',');
  return { ...CLEAN, patch: annotate(metadata, { [SCOPE_ANNOTATION]: scope }) };
}

/** The same for an author who may not patch everything. Without a scope, their policy would reach every kind. */
export function scopeTenantNamespace(review: Review, context: Context): Promise<Outcome> {
  const scoped = scopeNamespace(review, context);
  return within(context.timeout * SCOPE_SHARE, 'the API server is too slow', scoped).catch(
    (error: unknown): Outcome => ({ findings: [failureOf(error, true, context)], mode: 'enforce' }),
  );
}
