import { findHook, findListed, hookRunsIn, lists, type Hook } from '../helm/contents.js';
import { groupKind, type ObjectRef } from '../helm/object.js';
import { isAdoptedBy, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { Operation } from '../helm/record.js';
import { hookEventsOf, type ObjectRequest, type Sender } from '../lock/object-requests.js';
import { isHolder } from '../lock/state.js';
import { isUnmarkedAdoption } from '../lock/unmarked.js';

/** The other releases that would lose something if an object were deleted. */
export interface AffectedReleases {
  /** The release that the object names, if that is installed or was handed the object. */
  owner?: Owner;
  /** The installed releases that would lose records or objects with it. */
  dependents: Owner[];
}

export const NONE_AFFECTED: AffectedReleases = { dependents: [] };

type Reason =
  | { reason: 'owned'; owner: Owner }
  | { reason: 'adopted' }
  | { reason: 'depended-on'; dependents: Owner[] }
  | { reason: 'hook' | 'commented-out' };

export type ObjectKept = Reason & {
  code: 'ObjectKept';
  object: ObjectRef;
  deleter: Owner;
  /**
   * A running Helm is told that the object is gone. When the sender is more likely a person, it is not.
   * Nelm would wait for ever for the object to go, so its operation has to fail.
   */
  answer: 'gone' | 'forbidden' | 'fails-operation';
};

/** Whether deleting this object deletes others with it. */
export function cascades(ref: ObjectRef): boolean {
  return groupKind(ref) === 'Namespace' || groupKind(ref) === 'CustomResourceDefinition.apiextensions.k8s.io';
}

/** Whether a hook is made before the pruning and is meant to stay. Helm deletes others on purpose, or makes them again. */
export function outlivesPruning(
  { events, deletedAfterRun }: Pick<Hook, 'events' | 'deletedAfterRun'>,
  operation: Operation,
): boolean {
  return events.includes(`pre-${operation}`) && !deletedAfterRun && !events.includes(`post-${operation}`);
}

/** When a chart turns an object into a hook, Helm creates the hook and then prunes it, as the earlier manifest lists it. */
function prunesOwnHook({ ref, metadata, failed }: ObjectRequest, { run, own, base }: Sender): boolean {
  const hook = hookEventsOf(metadata) && lists(base, ref) ? findHook(own, ref) : undefined;
  return !!hook?.started && !failed && outlivesPruning(hook, run.operation);
}

/** A rollback must not prune what its revision would list but for our comment. Its hook may still replace that. */
function prunesCommentedOut({ ref }: ObjectRequest, { run, own }: Sender): boolean {
  const wanted = own && run.operation === 'rollback' && findListed(own.commentedOut, own.target, ref);
  return Boolean(wanted) && (findHook(own, ref)?.started ?? true);
}

/** An object that the release found in place and never deployed with. Its own hook may replace it all the same. */
function isStillAdopted(
  { ref, metadata }: ObjectRequest,
  { run, lock, release, own, deployed }: Sender,
): boolean {
  const hook = findHook(own, ref);
  const adopted = isAdoptedBy(metadata, release) || isUnmarkedAdoption(lock, metadata);
  if (!adopted || (hook && hookRunsIn(hook, run.operation))) return false;
  return !lists(deployed, ref) && !(run.from === 'deployed' && lists(own, ref));
}

function reasonToKeep(
  request: ObjectRequest,
  sender: Sender,
  affected: AffectedReleases,
): Reason | undefined {
  const { release } = sender;
  if (isStillAdopted(request, sender)) return { reason: 'adopted' };
  if (affected.owner && !sameOwner(ownerOf(request.metadata), release))
    return { reason: 'owned', owner: affected.owner };
  const dependents = affected.dependents.filter((dependent) => !sameOwner(dependent, release));
  if (dependents.length) return { reason: 'depended-on', dependents };
  if (prunesCommentedOut(request, sender)) return { reason: 'commented-out' };
  return prunesOwnHook(request, sender) ? { reason: 'hook' } : undefined;
}

function answerTo(
  { run, own }: Sender,
  { reason }: Reason,
  { metadata }: ObjectRequest,
): ObjectKept['answer'] {
  if (!isHolder(run) && run.state !== 'cleaning') return 'forbidden';
  if (run.byNelm) return 'fails-operation';
  // Helm 3 would wait out its timeout for a hook to vanish, and then fail without the reason.
  return reason === 'depended-on' && !own?.applyMethod && hookEventsOf(metadata) ? 'forbidden' : 'gone';
}

/** No run deletes what is another release's, what another depends on, or what is not its own to delete yet. */
export function judgeRemoval(
  request: ObjectRequest,
  sender: Sender,
  affected: AffectedReleases,
): ObjectKept | undefined {
  const reason =
    request.verb === 'delete' && sender.run.caller ? reasonToKeep(request, sender, affected) : undefined;
  if (!reason) return undefined;
  const answer = answerTo(sender, reason, request);
  return { ...reason, code: 'ObjectKept', object: request.ref, deleter: sender.release, answer };
}
