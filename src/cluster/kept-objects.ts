import { findHook, type Contents } from '../helm/contents.js';
import { mayChangeManifest } from '../helm/managing-controller.js';
import type { Metadata, ObjectRef } from '../helm/object.js';
import { ownerOf, sameOwner } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import { keyOfRequest, timesRefused } from '../lock/refused-once.js';
import type { Run } from '../lock/state.js';
import { prunedBy } from '../validators/chart-replaced.js';
import { cascades } from '../validators/object-removal.js';
import { accessOf } from './access.js';
import { validOwnerOf } from './affected-releases.js';
import type { Cluster } from './cluster.js';
import { isLive, type Live } from './objects.js';
import { Owners } from './owners.js';

/** Objects that an operation has dropped, that still exist, and that would stop a rollback. */
export interface KeptObjects {
  /** They belong to another release now. */
  moved: ObjectRef[];
  /** They are the release's own, and helm-guard refused their delete. Only Helm 3 stops at these. */
  own: ObjectRef[];
  /** The release's own that were kept because they are hooks now, with any Helm. */
  hooks: Live[];
}

/** Gives no `moved` or `own` objects where the manifest may not change, since those would be commented out. */
function forManifestOf(base: Contents, kept: KeptObjects): KeptObjects {
  return mayChangeManifest(base) ? kept : { ...kept, moved: [], own: [] };
}

export async function findKeptObjects(
  id: ReleaseId,
  run: Run,
  contents: Contents | undefined,
  cluster: Cluster,
): Promise<KeptObjects> {
  const kept: KeptObjects = { moved: [], own: [], hooks: [] };
  const base = contents && !contents.incomplete ? await cluster.records.contents(id, run.base) : undefined;
  if (!contents || !base || !run.caller) return kept;
  const release = { namespace: contents.target, name: id.name };
  const access = accessOf(cluster.kube, run.caller.user);
  const owners = new Owners(cluster.records);
  const wasRefused = (ref: ObjectRef, metadata: Metadata): boolean =>
    (cascades(ref) || !!findHook(contents, ref)) &&
    timesRefused(run, keyOfRequest({ verb: 'delete', ref, metadata })) > 0;
  const dropped = await cluster.objects.lookup(prunedBy(base, contents), base.target);
  const staying = dropped.filter(isLive).filter(({ object }) => !object.metadata.deletionTimestamp);
  for (const { ref, resource, object } of staying) {
    const { metadata } = object;
    const owner = ownerOf(metadata);
    if (owner && !sameOwner(owner, release)) {
      if ((await validOwnerOf(metadata, owners)) && (await access('get', resource, ref)))
        kept.moved.push(ref);
    } else if (wasRefused(ref, metadata)) {
      if (!contents.applyMethod) kept.own.push(ref);
      if (!cascades(ref) && (await access('patch', resource, ref)))
        kept.hooks.push({ ref, resource, object });
    }
  }
  return forManifestOf(base, kept);
}
