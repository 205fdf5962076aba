import type { Metadata, ObjectRef } from '../helm/object.js';
import { findHook, HOOK_ANNOTATION } from '../helm/contents.js';
import type { Owner } from '../helm/ownership.js';
import { operationOf, RECORD_SELECTOR } from '../helm/record.js';
import { runsToEnd } from '../liveness/evidence.js';
import { hasFinished } from '../liveness/readiness.js';
import { claimFor, inScope, isGenerated, mayAdopt, type Claim } from '../policy/adoption.js';
import type { Policy } from '../policy/policy.js';
import { namesKind } from '../policy/rules.js';
import { resourceName, type Discovery, type Kind, type Resource } from '../kube/discovery.js';
import type { Live, Objects } from './objects.js';
import type { Owners } from './owners.js';
import type { Records } from './records.js';
import type { Policies } from './policies.js';

export interface Adoption extends Claim {
  policy: Policy;
}

const NOT_RECORDS = RECORD_SELECTOR.replace('=', '!=');

/** Applies adoption policy to live objects: one answer for the mutator, the sweep and the preview. */
export class Adopter {
  readonly #policies: Policies;
  readonly #discovery: Discovery;
  readonly #objects: Objects;
  readonly #records: Records;

  constructor(policies: Policies, discovery: Discovery, objects: Objects, records: Records) {
    this.#records = records;
    this.#policies = policies;
    this.#discovery = discovery;
    this.#objects = objects;
  }

  /** The adoption that policy calls for. `proposed` stands in for the namespace's stored policy. */
  async decide(
    ref: ObjectRef,
    kind: Kind,
    metadata: Metadata,
    owners: Owners,
    proposed?: Policy,
  ): Promise<Adoption | undefined> {
    const local = ref.namespace ? (proposed ?? (await this.#policies.of(ref.namespace))) : undefined;
    if (local && (local.adopt === 'never' || !inScope(local, resourceName(kind)))) return undefined;
    const claim = claimFor(ref, metadata, local?.rules ?? this.#policies.settings.clusterRules);
    if (!claim) return undefined;
    const policy = local ?? (await this.#policies.of(claim.release.namespace));
    if (policy.mode === 'off') return undefined;
    if (
      metadata.annotations?.[HOOK_ANNOTATION] &&
      !(await this.#isFinishedHook(ref, metadata, claim.release, owners))
    )
      return undefined;
    return mayAdopt(claim, await owners.standing(ref, metadata, claim.release), policy)
      ? { ...claim, policy }
      : undefined;
  }

  /** Whether this is a hook of the release alone, which no operation is using and which has run to its end. */
  async #isFinishedHook(ref: ObjectRef, { uid }: Metadata, release: Owner, owners: Owners): Promise<boolean> {
    // A hook that is being created has no UID yet.
    const installed = uid ? await owners.locate(release) : 'gone';
    if (typeof installed === 'string' || operationOf(installed.head.status)) return false;
    if (!installed.manifests.some((contents) => findHook(contents, ref))) return false;
    if ((await this.#records.sameHookElsewhere(installed.id, ref)).length) return false;
    const [lookup] = runsToEnd(ref)
      ? await this.#objects.lookup([ref], release.namespace, { whole: true })
      : [];
    return !lookup || (lookup.object !== undefined && hasFinished(lookup.object));
  }

  /** The kinds that adoption can reach in a namespace or, without one, by the cluster rules. */
  async kinds(namespace: string | undefined): Promise<Resource[]> {
    const { clusterRules } = this.#policies.settings;
    const reached = (resource: Resource): boolean =>
      namespace
        ? resource.namespaced
        : !resource.namespaced && clusterRules.some((r) => !r.kinds || namesKind(r, resource));
    return (await this.#discovery.stored()).filter((resource) => !isGenerated(resource) && reached(resource));
  }

  /** Visits every object of these kinds. A kind that cannot be listed does not hold up the rest. */
  async visit(
    kinds: Resource[],
    namespace: string | undefined,
    visitor: (live: Live) => Promise<void>,
  ): Promise<void> {
    const [failure] = await this.#objects.visit(kinds, namespace, NOT_RECORDS, visitor);
    if (failure) throw failure;
  }
}
