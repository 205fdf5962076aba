import pLimit from 'p-limit';
import type { Metadata, ObjectRef } from '../helm/object.js';
import { RECORD_SELECTOR } from '../helm/record.js';
import { claimFor, inScope, isGenerated, mayAdopt, type Claim } from '../policy/adoption.js';
import type { Policy } from '../policy/policy.js';
import { namesKind } from '../policy/rules.js';
import { ignoring } from '../kube/client.js';
import { resourceName, type Discovery, type Kind, type Resource } from '../kube/discovery.js';
import type { Live, Objects } from './objects.js';
import type { Owners } from './owners.js';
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

  constructor(policies: Policies, discovery: Discovery, objects: Objects) {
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
    return mayAdopt(claim, await owners.standing(ref, metadata, claim.release), policy)
      ? { ...claim, policy }
      : undefined;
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
    const walk = async (resource: Resource): Promise<void> => {
      for await (const live of this.#objects.list(resource, namespace, NOT_RECORDS)) await visitor(live);
    };
    const limit = pLimit(8);
    const results = await Promise.allSettled(
      kinds.map((kind) => limit(walk, kind).catch(ignoring(403, 404, 405))),
    );
    const failed = results.find((result) => result.status === 'rejected');
    if (failed) throw failed.reason;
  }
}
