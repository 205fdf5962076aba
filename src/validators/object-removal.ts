import { lists } from '../helm/contents.js';
import type { ObjectRef } from '../helm/object.js';
import { isAdoptedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { ObjectRequest, Sender } from '../lock/object-requests.js';
import { isHolder } from '../lock/state.js';

export interface ObjectKept {
  code: 'ObjectKept';
  object: ObjectRef;
  deleter: Owner;
  owner?: Owner;
  /** A running Helm is told that the object is gone. When the sender is more likely a person, it is not. */
  answer: 'gone' | 'forbidden';
}

/** No run deletes another release's object, or one that its own release found in place and never deployed with. */
export function judgeRemoval({ verb, ref, metadata }: ObjectRequest, sender: Sender): ObjectKept | undefined {
  const { run, release, own, deployed } = sender;
  if (verb !== 'delete' || !run.caller) return undefined;
  const answer = isHolder(run) || run.state === 'cleaning' ? 'gone' : 'forbidden';
  const kept = { code: 'ObjectKept', object: ref, deleter: release, answer } as const;
  const deployedWith = lists(deployed, ref) || (run.from === 'deployed' && lists(own, ref));
  if (isAdoptedBy(metadata, release) && !deployedWith) return kept;
  const owner = ownerOf(metadata);
  return owner && !sameOwner(owner, release) ? { ...kept, owner } : undefined;
}
