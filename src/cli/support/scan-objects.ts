import pLimit from 'p-limit';
import { helmCommand, kubectlCommand } from '../../findings/commands.js';
import { FLUX_LABEL, HOOK_ANNOTATION } from '../../helm/contents.js';
import { describeObject, groupKind, type ObjectRef } from '../../helm/object.js';
import { isAdoptedBy, MANAGED_BY, ownerKey, ownerOf, sameOwner, type Owner } from '../../helm/ownership.js';
import type { ReleaseId } from '../../helm/record.js';
import { ApiError, hasStatus } from '../../kube/client.js';
import { resourceName, type Resource } from '../../kube/discovery.js';
import { isLive, type Live } from '../../cluster/objects.js';
import type { Installed, Owners } from '../../cluster/owners.js';
import type { CliContext } from './context.js';
import { isGenerated } from '../../policy/adoption.js';
import type { Issue } from './scan-history.js';

export interface Claimant {
  /** Where its records are. */
  id: ReleaseId;
  release: Owner;
  installed: Installed;
}

interface Scope {
  namespace?: string;
  owners: Owners;
  /** Whether some namespaces' records have turned out to be hidden. */
  narrowed: () => boolean;
}

interface Claimed {
  ref: ObjectRef;
  by: Map<string, Owner>;
  owner?: Owner;
}

function keyOf(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

async function claimsOf(claimants: Claimant[], { discovery }: CliContext): Promise<Map<string, Claimed>> {
  const entries = claimants.flatMap(({ release, installed }) =>
    installed.manifests.flatMap((contents) => contents?.objects ?? []).map((entry) => ({ release, entry })),
  );
  const resolve = await discovery.resolver(entries.map(({ entry }) => entry));
  const claims = new Map<string, Claimed>();
  for (const { release, entry } of entries) {
    const { apiVersion, kind, name, namespace = release.namespace } = entry;
    const resource = resolve(entry);
    const ref = {
      apiVersion,
      kind,
      name,
      namespace: resource instanceof ApiError || resource?.namespaced !== false ? namespace : undefined,
    };
    const claimed = claims.get(keyOf(ref)) ?? { ref, by: new Map() };
    claims.set(keyOf(ref), claimed);
    claimed.by.set(ownerKey(release), release);
  }
  return claims;
}

function manifestCommand(release: Owner, claimants: Claimant[]): string {
  const id = claimants.find((claimant) => sameOwner(claimant.release, release))?.id;
  return helmCommand(id ?? { ...release, driver: 'secrets' }, 'get manifest');
}

function contests({ ref, by, owner }: Claimed, claimants: Claimant[]): Issue[] {
  const owned = owner !== undefined && by.has(ownerKey(owner));
  const names = [...by.keys()].toSorted().join(' and ');
  const outcome = owned
    ? `it belongs to ${ownerKey(owner)}, so enforce would refuse this release's upgrades`
    : 'none of them owns it';
  return [...by.values()]
    .filter((release) => by.size > 1 && !(owned && ownerKey(release) === ownerKey(owner)))
    .map((release) => ({
      release,
      problem: 'contested',
      object: ref,
      detail: `${describeObject(ref)} is listed by ${names}; ${outcome}`,
      fix: manifestCommand(release, claimants),
    }));
}

async function orphan({ ref, object: { metadata } }: Live, owner: Owner, owners: Owners): Promise<Issue[]> {
  // ReplicaSets and the like inherit their parent's ownership metadata.
  if (
    metadata.ownerReferences?.length ||
    metadata.annotations?.[HOOK_ANNOTATION] ||
    metadata.deletionTimestamp
  )
    return [];
  const why = (await owners.locate(owner)) === 'gone' ? 'is not installed' : 'does not list it';
  const how = isAdoptedBy(metadata, owner) ? 'was adopted for' : 'names';
  const detail = `${describeObject(ref)} ${how} this release, which ${why}`;
  return [{ release: owner, problem: 'orphan', object: ref, detail, fix: kubectlCommand('describe', ref) }];
}

/** Objects that two releases list, and objects whose release is gone or has dropped them. */
export async function scanObjects(
  claimants: Claimant[],
  scope: Scope,
  cluster: CliContext,
): Promise<{ issues: Issue[]; unchecked: string[] }> {
  const { namespace, owners } = scope;
  const claims = await claimsOf(claimants, cluster);
  const issues: Issue[] = [];
  const unchecked: string[] = [];

  const judgeUnlisted = async (live: Live, owner: Owner): Promise<void> => {
    const standing = await owners.holds(owner, live.ref);
    if (standing === 'owned') claims.get(keyOf(live.ref))?.by.set(ownerKey(owner), owner);
    else if (standing === 'unknown' || (scope.narrowed() && live.object.metadata.labels?.[FLUX_LABEL]))
      unchecked.push(`the records of ${ownerKey(owner)}`);
    else issues.push(...(await orphan(live, owner, owners)));
  };
  const judge = async (live: Live): Promise<void> => {
    const owner = ownerOf(live.object.metadata);
    const claimed = claims.get(keyOf(live.ref));
    if (claimed) claimed.owner = owner;
    const ours =
      claimed !== undefined || !namespace || (live.ref.namespace ?? owner?.namespace) === namespace;
    if (owner && ours && !claimed?.by.has(ownerKey(owner))) await judgeUnlisted(live, owner);
  };
  const walk = async (resource: Resource): Promise<void> => {
    try {
      const where = resource.namespaced ? namespace : undefined;
      for await (const live of cluster.objects.list(resource, where, `${MANAGED_BY}=Helm`)) await judge(live);
    } catch (error) {
      if (!hasStatus(error, 403, 404, 405, 503)) throw error;
      // A scan of one namespace is whole without the cluster-scoped kinds that none of its releases lists.
      if (!hasStatus(error, 404, 405) && (resource.namespaced || !namespace))
        unchecked.push(resourceName(resource));
    }
  };
  await pLimit(8).map(
    (await cluster.discovery.stored()).filter((resource) => !isGenerated(resource)),
    walk,
  );
  if (namespace) {
    const outside = [...claims.values()]
      .filter(({ ref, owner }) => !owner && ref.namespace !== namespace)
      .map(({ ref }) => ref);
    for (const lookup of await cluster.objects.lookup(outside, namespace)) {
      if (isLive(lookup)) await judge(lookup);
      else if (lookup.error) unchecked.push(describeObject(lookup.ref));
    }
  }
  return {
    issues: [...issues, ...[...claims.values()].flatMap((claimed) => contests(claimed, claimants))],
    unchecked,
  };
}
