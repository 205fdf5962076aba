import pLimit from 'p-limit';
import { guardCommand, helmCommand, keepCommand } from '../../findings/commands.js';
import { FLUX_LABEL, HOOK_ANNOTATION, isKeptByPolicy, type Listed } from '../../helm/contents.js';
import { describeObject, groupKind, type ObjectRef } from '../../helm/object.js';
import { isAdoptedBy, MANAGED_BY, ownerKey, ownerOf, sameOwner, type Owner } from '../../helm/ownership.js';
import type { ReleaseId } from '../../helm/record.js';
import { ApiError, hasStatus } from '../../kube/client.js';
import { resourceName, type Resource } from '../../kube/discovery.js';
import { isLive, type Live } from '../../cluster/objects.js';
import type { Owners } from '../../cluster/owners.js';
import type { CliContext } from './context.js';
import { isGenerated } from '../../policy/adoption.js';
import type { Leftover } from './leftovers.js';
import type { Issue } from './scan-history.js';
import { isUnserved, judgeListed, type Claimant } from './scan-listed.js';

interface Scope {
  namespace?: string;
  /** The one release that is scanned. */
  name?: string;
  leftoversOf: (id: ReleaseId) => Promise<Leftover[]>;
  owners: Owners;
  /** Whether some namespaces' records have turned out to be hidden. */
  narrowed: () => boolean;
}

interface Claimed {
  ref: ObjectRef;
  by: Map<string, Owner>;
  owner?: Owner;
  /** The version in which it was found. */
  seenAs?: string;
}

interface Scanned {
  issues: Issue[];
  unchecked: string[];
}

function isInScope(ref: ObjectRef, owner: Owner, { namespace, name }: Scope): boolean {
  return (!namespace || (ref.namespace ?? owner.namespace) === namespace) && (!name || owner.name === name);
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

function contestFix(release: Owner, owned: boolean, claimants: Claimant[]): string {
  const { id = { ...release, driver: 'secrets' } } =
    claimants.find((found) => sameOwner(found.release, release)) ?? {};
  return owned ? guardCommand('repair', id) : helmCommand(id, 'get manifest');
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
      fix: contestFix(release, owned, claimants),
    }));
}

async function orphan(live: Live, owner: Owner, { owners, leftoversOf }: Scope): Promise<Issue[]> {
  const {
    ref,
    object: { metadata },
  } = live;
  // ReplicaSets and the like inherit their parent's ownership metadata.
  const derived = metadata.ownerReferences?.length || metadata.annotations?.[HOOK_ANNOTATION];
  if (derived || metadata.deletionTimestamp || isKeptByPolicy(metadata)) return [];
  const installed = await owners.locate(owner);
  const about = { release: owner, object: ref };
  if (typeof installed === 'object') {
    const left = (await leftoversOf(installed.id)).find(({ object }) => object.metadata.uid === metadata.uid);
    const detail = `${describeObject(ref)} was left behind by revision ${left?.revision}`;
    if (left && !left.stays)
      return [{ ...about, problem: 'leftover', detail, fix: guardCommand('repair', installed.id) }];
  }
  const why = installed === 'gone' ? 'is not installed' : 'does not list it';
  const how = isAdoptedBy(metadata, owner) ? 'was adopted for' : 'names';
  const detail = `${describeObject(ref)} ${how} this release, which ${why}; delete it, or mark it as kept`;
  const fix = keepCommand(ref);
  return [{ ...about, problem: 'orphan', detail, fix }];
}

/** Reads the listed objects that the listings did not settle: those elsewhere, without Helm's label, or gone. */
async function scanUnseen(
  claimant: Claimant,
  namespace: string | undefined,
  isSettled: (entry: Listed) => boolean,
  judge: (live: Live) => Promise<void>,
  { objects }: CliContext,
): Promise<Scanned> {
  const { release, installed } = claimant;
  const entries = installed.manifests.flatMap((contents) => contents?.objects ?? []);
  const lookups = await objects.lookup(
    entries.filter((entry) => !isSettled(entry)),
    release.namespace,
  );
  for (const live of lookups.filter(isLive)) await judge(live);
  // While an operation is open or has failed, its objects need not all exist.
  const judged = installed.head.status === 'deployed' ? lookups : lookups.filter(isUnserved);
  return {
    issues: judged.flatMap((lookup) => judgeListed(lookup, claimant)),
    // A scan of one namespace is whole without the objects elsewhere that its administrator may not read.
    unchecked: lookups
      .filter(
        ({ ref, error }) => error && !(namespace && ref.namespace !== namespace && error.status === 403),
      )
      .map(({ ref }) => describeObject(ref)),
  };
}

/** Objects that are missing, that two releases list, or whose release is gone or has dropped them. */
export async function scanObjects(
  claimants: Claimant[],
  scope: Scope,
  cluster: CliContext,
): Promise<Scanned> {
  const { namespace, owners } = scope;
  const claims = await claimsOf(claimants, cluster);
  const issues: Issue[] = [];
  const unchecked: string[] = [];

  const judgeUnlisted = async (live: Live, owner: Owner): Promise<void> => {
    const standing = await owners.holds(owner, live.ref);
    if (standing === 'owned') claims.get(keyOf(live.ref))?.by.set(ownerKey(owner), owner);
    else if (standing === 'unknown' || (scope.narrowed() && live.object.metadata.labels?.[FLUX_LABEL]))
      unchecked.push(`the records of ${ownerKey(owner)}`);
    else issues.push(...(await orphan(live, owner, scope)));
  };
  const judge = async (live: Live): Promise<void> => {
    const owner = ownerOf(live.object.metadata);
    const claimed = claims.get(keyOf(live.ref));
    if (claimed?.seenAs) return;
    if (claimed) [claimed.owner, claimed.seenAs] = [owner, live.ref.apiVersion];
    if (!owner || claimed?.by.has(ownerKey(owner))) return;
    if (claimed || isInScope(live.ref, owner, scope)) await judgeUnlisted(live, owner);
  };
  const walk = async (resource: Resource): Promise<void> => {
    try {
      const where = resource.namespaced ? namespace : undefined;
      for await (const live of cluster.objects.list(resource, where, `${MANAGED_BY}=Helm`)) await judge(live);
    } catch (error) {
      if (!hasStatus(error, 403, 404, 405, 503)) throw error;
      // A namespace's administrator may not list every kind. What a release lists is read below, or reported there.
      if (hasStatus(error, 503) || (hasStatus(error, 403) && !namespace))
        unchecked.push(resourceName(resource));
    }
  };
  await pLimit(8).map(
    (await cluster.discovery.stored()).filter((resource) => !isGenerated(resource)),
    walk,
  );
  const unseen = await pLimit(8).map(claimants, (claimant) => {
    const isSettled = (entry: Listed): boolean =>
      [entry.namespace ?? claimant.release.namespace, undefined].some(
        (home) => claims.get(keyOf({ ...entry, namespace: home }))?.seenAs === entry.apiVersion,
      );
    return scanUnseen(claimant, namespace, isSettled, judge, cluster);
  });
  const contested = [...claims.values()].flatMap((claimed) => contests(claimed, claimants));
  return {
    issues: [...issues, ...unseen.flatMap((found) => found.issues), ...contested],
    unchecked: [...unchecked, ...unseen.flatMap((found) => found.unchecked)],
  };
}
