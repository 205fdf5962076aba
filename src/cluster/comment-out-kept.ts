import { findHook, type Contents } from '../helm/contents.js';
import type { ObjectRef } from '../helm/object.js';
import { ownerOf } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import type { Finding } from '../findings/finding.js';
import type { Run } from '../lock/state.js';
import { prunedBy } from '../validators/chart-replaced.js';
import { cascades } from '../validators/object-removal.js';
import { accessOf } from './access.js';
import type { Cluster } from './cluster.js';
import { isLive, type Live } from './objects.js';
import { findAffectedReleases } from './affected-releases.js';

/**
 * An upgrade may drop an object that helm-guard then keeps. This comments such objects out of the earlier
 * revisions, because a rollback to them would fail: Helm 3 stops at an existing object that the head does not
 * list, and Helm 4 reports a conflict.
 */
export async function commentOutKept(
  id: ReleaseId,
  run: Run,
  own: Contents | undefined,
  cluster: Cluster,
): Promise<Finding[]> {
  const { records, objects, policies, kube } = cluster;
  const base =
    own && !own.incomplete && policies.settings.recovery ? await records.contents(id, run.base) : undefined;
  if (!own || !base || !run.caller) return [];
  const release = { namespace: own.target, name: id.name };
  const access = accessOf(kube, run.caller.user);
  const wasKept = async ({ ref, resource, object: { metadata } }: Live): Promise<boolean> => {
    if (metadata.deletionTimestamp || !(await access('get', resource, ref))) return false;
    // Helm 4 turns a hook's object back into an ordinary one by itself.
    if (!ownerOf(metadata)) return !own.applyMethod && findHook(own, ref)?.started === true;
    const { owner, dependents } = await findAffectedReleases(ref, metadata, [release], cluster);
    return owner !== undefined || (cascades(ref) && dependents.length > 0);
  };
  const kept: ObjectRef[] = [];
  for (const live of (await objects.lookup(prunedBy(base, own), base.target)).filter(isLive))
    if (await wasKept(live)) kept.push(live.ref);
  const revisions = kept.length
    ? await records.commentOut(id, kept, 'it was kept when the release dropped it')
    : [];
  return revisions.length ? [{ code: 'ObjectsCommentedOut', release: id, objects: kept, revisions }] : [];
}
