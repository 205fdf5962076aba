import { findHook, type Contents } from '../helm/contents.js';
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
import { isLive } from './objects.js';
import { Owners } from './owners.js';

/** Objects that an operation has dropped, that still exist, and that would stop a rollback. */
export interface KeptObjects {
  /** They belong to another release now. */
  moved: ObjectRef[];
  /** They are the release's own, and helm-guard refused their delete. Only Helm 3 stops at these. */
  own: ObjectRef[];
}

export async function findKeptObjects(
  id: ReleaseId,
  run: Run,
  contents: Contents | undefined,
  cluster: Cluster,
): Promise<KeptObjects> {
  const kept: KeptObjects = { moved: [], own: [] };
  const base = contents && !contents.incomplete ? await cluster.records.contents(id, run.base) : undefined;
  if (!contents || !base || !run.caller) return kept;
  const release = { namespace: contents.target, name: id.name };
  const access = accessOf(cluster.kube, run.caller.user);
  const owners = new Owners(cluster.records);
  const wasRefused = (ref: ObjectRef, metadata: Metadata): boolean =>
    (cascades(ref) || !!findHook(contents, ref)) &&
    timesRefused(run, keyOfRequest({ verb: 'delete', ref, metadata })) > 0;
  const dropped = await cluster.objects.lookup(prunedBy(base, contents), base.target);
  for (const { ref, resource, object } of dropped.filter(isLive)) {
    const { metadata } = object;
    const owner = ownerOf(metadata);
    if (metadata.deletionTimestamp) continue;
    if (owner && !sameOwner(owner, release)) {
      if ((await validOwnerOf(metadata, owners)) && (await access('get', resource, ref)))
        kept.moved.push(ref);
    } else if (!contents.applyMethod && wasRefused(ref, metadata)) kept.own.push(ref);
  }
  return kept;
}
