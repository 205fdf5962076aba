import { groupKind, type Metadata, type ObjectRef } from '../helm/object.js';
import { isAdoptedBy, MANAGED_BY, ownerKey, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { resourceName } from '../kube/discovery.js';
import { isGenerated } from '../policy/adoption.js';
import { cascades, type AffectedReleases } from '../validators/object-removal.js';
import type { Cluster } from './cluster.js';
import { Owners } from './owners.js';

type Sources = Pick<Cluster, 'records' | 'discovery' | 'objects'>;

/** The releases whose records are in a namespace. */
async function releasesIn(namespace: string, { records }: Sources): Promise<Owner[]> {
  const installed = records.index
    .all()
    .filter(({ id, head }) => id.namespace === namespace && head.status !== 'uninstalled');
  return Promise.all(
    installed.map(async ({ id, head }) => ({
      name: id.name,
      namespace: (await records.contents(id, head))?.target ?? namespace,
    })),
  );
}

/** The other installed releases that have records or objects in a Namespace, or instances of a CRD. */
async function dependentsOf(
  ref: ObjectRef,
  deleter: Owner | undefined,
  owners: Owners,
  sources: Sources,
): Promise<Owner[]> {
  const namespace = groupKind(ref) === 'Namespace' ? ref.name : undefined;
  const isOther = (owner: Owner): boolean => !sameOwner(owner, deleter);
  const releases = namespace ? (await releasesIn(namespace, sources)).filter(isOther) : [];
  // One is enough to keep the namespace, and listing every kind in it is slow.
  if (releases.length) return releases;
  const kinds = (await sources.discovery.stored()).filter((kind) =>
    namespace ? kind.namespaced && !isGenerated(kind) : resourceName(kind) === ref.name,
  );
  const found = new Map<string, Owner>();
  await sources.objects.visit(kinds, namespace, `${MANAGED_BY}=Helm`, async (live) => {
    const owner = ownerOf(live.object.metadata);
    if (!owner || !isOther(owner) || found.has(ownerKey(owner))) return;
    if (isAdoptedBy(live.object.metadata, owner) || (await owners.holds(owner, live.ref)) === 'owned')
      found.set(ownerKey(owner), owner);
  });
  return [...found.values()];
}

/** The release that an object names, if that is installed or was handed the object. */
export async function validOwnerOf(metadata: Metadata, owners: Owners): Promise<Owner | undefined> {
  const named = ownerOf(metadata);
  return named && (isAdoptedBy(metadata, named) || (await owners.locate(named)) !== 'gone')
    ? named
    : undefined;
}

/** The other releases that would lose something if one of the `deleters` deleted this object. */
export async function findAffectedReleases(
  ref: ObjectRef,
  metadata: Metadata,
  deleters: Owner[],
  sources: Sources,
  owners = new Owners(sources.records),
): Promise<AffectedReleases> {
  const foreign = deleters.some((deleter) => !sameOwner(deleter, ownerOf(metadata)));
  const owner = foreign ? await validOwnerOf(metadata, owners) : undefined;
  const dependents =
    cascades(ref) && deleters.length ? await dependentsOf(ref, deleters[0], owners, sources) : [];
  return { owner, dependents };
}
