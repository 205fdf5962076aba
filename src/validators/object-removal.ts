import type { Finding } from '../findings/finding.js';
import type { Metadata, ObjectRef } from '../helm/object.js';
import { isAdoptedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import { fenceOn, type Attempt, type Lock } from '../lock/state.js';
import { refusalOn } from '../lock/refusal.js';
import { fenced, repeat } from './late-writer.js';

/** How a caller and one object stand towards one release whose lock mentions the caller. */
export interface Involvement {
  id: ReleaseId;
  release: Owner;
  lock: Lock;
  /** The caller's operation, if it may be running. */
  acting?: Attempt;
  /** A manifest that the caller's Helm could be deleting from names the object. */
  listed: boolean;
  /** The running operation's own manifest names it. */
  wanted: boolean;
  /** The release has deployed with it. */
  deployedWith: boolean;
}

/** The caller's operation on a release. A recovered holder may run on until another begins. */
export function actingOn(lock: Lock, callerId: string, now: number): Attempt | undefined {
  if (lock.holder?.caller?.id === callerId) return lock.holder;
  return lock.fences.findLast(
    (fence) => fence.caller?.id === callerId && !fence.superseded && fence.until > now,
  );
}

/** Why this caller's Helm must touch nothing more of the release, if it must not. */
export function barrier(id: ReleaseId, lock: Lock, callerId: string, now: number): Finding | undefined {
  const refusal = refusalOn(lock, callerId, now);
  if (refusal) return repeat(id, refusal, lock);
  const fence = fenceOn(lock, callerId, now);
  return fence && fenced(id, fence, lock);
}

/** Rules on a delete. `'owner'` means that the owner itself removes the object, which settles it. */
export function judgeRemoval(
  object: { ref: ObjectRef; metadata: Metadata },
  { id, release, lock, acting, listed, wanted, deployedWith }: Involvement,
  callerId: string,
  now: number,
): Finding | 'owner' | undefined {
  const owner = ownerOf(object.metadata);
  const own = sameOwner(owner, release);
  if (!own && !listed) return undefined;
  // A refused uninstall may share its credential with the running operation, whose pruning must work.
  const removes = acting !== undefined && (acting.operation === 'uninstall' || !wanted);
  const barred = removes ? undefined : barrier(id, lock, callerId, now);
  if (barred || !acting) return barred;
  const kept = { code: 'ObjectKept', object: object.ref, deleter: release } as const;
  if (isAdoptedBy(object.metadata, release) && !deployedWith) return kept;
  if (owner && !own) return { ...kept, owner };
  return own && removes ? 'owner' : undefined;
}
