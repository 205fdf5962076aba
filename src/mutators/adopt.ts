import type { Metadata } from '../helm/object.js';
import { ADOPTED_BY, ADOPTED_FROM, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE } from '../helm/ownership.js';
import { ownerKey, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { annotate, diffMetadata, type Patch } from './metadata-patch.js';

/** Gives an object to a release. Its field managers stay until a manifest lists it, as they may still apply it. */
export function adoptionPatch(metadata: Metadata, release: Owner, handover: boolean): Patch {
  const former = ownerOf(metadata);
  const givenUp = handover && former ? ownerKey(former) : undefined;
  return [
    ...diffMetadata({ labels: metadata.labels }, { labels: { ...metadata.labels, [MANAGED_BY]: 'Helm' } }),
    ...annotate(metadata, {
      [RELEASE_NAME]: release.name,
      [RELEASE_NAMESPACE]: release.namespace,
      [ADOPTED_BY]: ownerKey(release),
      ...(sameOwner(former, release) ? {} : { [ADOPTED_FROM]: givenUp }),
    }),
  ];
}

/** Marks an object that Helm is about to take by itself, so that it survives a failed first attempt. */
export function markPatch(metadata: Metadata, release: Owner): Patch {
  return annotate(metadata, { [ADOPTED_BY]: ownerKey(release) });
}

export function unmarkPatch(metadata: Metadata): Patch {
  return annotate(metadata, { [ADOPTED_BY]: undefined, [ADOPTED_FROM]: undefined });
}
