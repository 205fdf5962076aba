import pLimit from 'p-limit';
import { lists } from '../helm/contents.js';
import type { Metadata } from '../helm/object.js';
import { isAdoptedBy } from '../helm/ownership.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { accessOf } from '../cluster/access.js';
import { ignoring } from '../kube/client.js';
import { resourceName } from '../kube/discovery.js';
import type { Cluster } from '../cluster/cluster.js';
import { CONCURRENCY, isLive } from '../cluster/objects.js';
import { unmarkPatch } from '../mutators/adopt.js';
import type { UserInfo } from '../lock/caller.js';
import type { Lock, Run } from '../lock/state.js';
import { isUnmarkedAdoption, keepUnmarked } from '../lock/unmarked.js';
import { isAdoptable } from '../policy/adoptable.js';
import type { Policy } from '../policy/policy.js';

/** Once a release has deployed with an adopted object, that object is an ordinary one. */
async function clearAdoptionMarks(
  id: ReleaseId,
  head: Revision,
  user: UserInfo,
  cluster: Cluster,
): Promise<void> {
  const contents = await cluster.records.contents(id, head);
  if (!contents) return;
  const release = { namespace: contents.target, name: id.name };
  const access = accessOf(cluster.kube, user);
  const existing = (await cluster.objects.lookup(contents.objects, contents.target)).filter(isLive);
  const markable = existing.filter(({ resource }) => isAdoptable(cluster.policies.settings, resource));
  await pLimit(CONCURRENCY).map(markable, async (live) => {
    if (!isAdoptedBy(live.object.metadata, release) || !(await access('patch', live.resource, live.ref)))
      return;
    await cluster.objects
      .amend(live, (metadata) => (isAdoptedBy(metadata, release) ? unmarkPatch(metadata) : []))
      // A mark that stays does no harm: deletes also ask whether the deployed revision lists the object.
      .catch(ignoring(400, 403, 422));
  });
}

/** The lock without the adopted objects that a deployed head lists, or that no longer exist. */
export async function withoutDeployed(
  id: ReleaseId,
  lock: Lock,
  head: Revision | undefined,
  { records, objects, discovery }: Cluster,
): Promise<Lock> {
  const contents = lock.unmarked && head?.status === 'deployed' && (await records.contents(id, head));
  if (!contents) return lock;
  const kinds = (await discovery.stored()).filter((kind) => lock.unmarked?.[resourceName(kind)]);
  const waiting: Metadata[] = [];
  for (const kind of kinds) {
    for await (const { ref, object } of objects.list(kind))
      if (isUnmarkedAdoption(lock, object.metadata) && !lists(contents, ref)) waiting.push(object.metadata);
  }
  return keepUnmarked(lock, waiting);
}

/**
 * Finishes an upgrade's bookkeeping. Helm ignores a failure of its `superseded` write, and does not know
 * of a recovered holder that finished while it was rendering. Either leaves two revisions deployed.
 */
async function supersedeOlder(id: ReleaseId, head: Revision, { records }: Cluster): Promise<Revision[]> {
  const done: Revision[] = [];
  for (const number of [...(records.index.get(id)?.deployed ?? [])].filter((n) => n < head.revision)) {
    const older = await records.revision(id, number);
    if (older?.status === 'deployed' && (await records.setStatus(id, older, 'superseded'))) done.push(older);
  }
  return done;
}

/** What follows an operation that has deployed. Gives the revisions that had to be superseded. */
export async function cleanUpAfterDeploy(
  id: ReleaseId,
  holder: Run,
  head: Revision,
  policy: Policy,
  cluster: Cluster,
): Promise<Revision[]> {
  const deployed = head.revision === holder.revision && head.status === 'deployed';
  if (!holder.caller || !deployed || policy.mode !== 'enforce') return [];
  if (holder.adopting && cluster.policies.settings.adoption)
    await clearAdoptionMarks(id, head, holder.caller.user, cluster);
  const upgraded = holder.operation === 'upgrade' && !holder.from;
  return upgraded && policy.recover === 'auto' ? supersedeOlder(id, head, cluster) : [];
}
