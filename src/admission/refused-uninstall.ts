import { isLive } from '../cluster/objects.js';
import { HOOK_ANNOTATION } from '../helm/contents.js';
import type { KubeObject } from '../helm/object.js';
import { ADOPTED_BY, ownerOf } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import { resourceName } from '../kube/discovery.js';
import { extraReviewsFor } from '../lock/extra-reviews.js';
import type { Lock } from '../lock/state.js';
import { toUnmarked } from '../lock/unmarked.js';
import { isGenerated } from '../policy/adoption.js';
import type { Context } from './context.js';

/**
 * Helm goes on to delete a refused uninstall's objects. One that has lost Helm's metadata, as after `kubectl replace`,
 * would not be sent for review, so this asks for it by its UID.
 */
export async function watchBareObjects(
  id: ReleaseId,
  attempt: string,
  record: KubeObject,
  { records, objects, leases, requestReviews }: Context,
): Promise<void> {
  const { objects: listed = [], target = '' } = (await records.decode(id, record)).contents ?? {};
  const bare = (await objects.lookup(listed, target))
    .filter(isLive)
    .filter(({ ref, object: { metadata } }) => {
      const known =
        ownerOf(metadata) ?? metadata.annotations?.[HOOK_ANNOTATION] ?? metadata.annotations?.[ADOPTED_BY];
      return !known && !isGenerated(ref);
    });
  const bareObjects = toUnmarked(
    bare.map(({ resource, object }) => ({ resource: resourceName(resource), metadata: object.metadata })),
  );
  if (!bareObjects) return;
  const noted = (lock: Lock): Lock => ({
    ...lock,
    runs: lock.runs.map((run) =>
      run.state === 'refused' && run.attempt === attempt ? { ...run, bareObjects } : run,
    ),
  });
  await leases.amend(id, noted);
  await requestReviews(extraReviewsFor(id, (await leases.read(id)).lock));
}
