import { ownerOfLock, type StoredLock } from '../cluster/leases.js';
import { findAffectedReleases } from '../cluster/affected-releases.js';
import { findHook } from '../helm/contents.js';
import { ADOPTED_BY, ownerOf, sameOwner } from '../helm/ownership.js';
import { hasEndedRun } from '../liveness/evidence.js';
import { callerOf } from '../lock/caller.js';
import { afterRefusal, hookEventsOf, type Sender } from '../lock/object-requests.js';
import { keyOfRequest, noteRefused } from '../lock/refused-once.js';
import { roleOf } from '../lock/roles.js';
import { change, holderOf, isActive, isHolder, runsOf } from '../lock/state.js';
import { isUnmarkedAdoption } from '../lock/unmarked.js';
import { cascades } from '../validators/object-removal.js';
import { judgeObjectRequest, type ObjectDecision } from '../validators/object-request.js';
import type { Context } from './context.js';
import { isSharedHook, reviewHookInUse } from './hook-in-use.js';
import { restoreDeleted } from './keep-rollback-working.js';
import { reviewOwnerChange } from './owner-change.js';
import { reviewProtectedHook } from './protection.js';
import { CLEAN, isFromHelm, isFromKubectl, type Outcome, type Review } from './review.js';
import { findSenders, searchFor, type Search } from './senders.js';
import { soleUninstall } from './shortcuts.js';

async function refuse(
  { finding, senders, certain }: ObjectDecision & { outcome: 'refuse' },
  { request }: Search,
  { policies, leases }: Context,
): Promise<Outcome> {
  const { mode } = await policies.of(senders[0].id.namespace);
  const notes = (mode === 'enforce' ? senders : []).map(({ id, run }) =>
    leases.amend(id, (lock) =>
      noteRefused(lock, [run], keyOfRequest(request), (found) =>
        certain ? afterRefusal(found, request, Date.now()) : {},
      ),
    ),
  );
  // The refusal stands whether or not these notes are stored.
  await Promise.allSettled(notes);
  // A refused uninstall was told why with its first write, and need not hear it again for each object.
  return { findings: [finding], mode, swallowed: roleOf(senders[0].run) !== 'refused' };
}

function noteActivity(
  locks: StoredLock[],
  { review, callerId }: Pick<Search, 'review' | 'callerId'>,
  context: Context,
): void {
  for (const stored of locks) {
    const [run] = runsOf(stored.lock, callerId);
    const running = run && (isHolder(run) || (run.state === 'cleaning' && review.operation === 'DELETE'));
    // An unknown holder gets the benefit of the doubt for writes that say they are Helm's.
    if (running && (run.caller || isFromHelm(review))) context.noteActivity(stored, run);
  }
}

function hasLateRun({ lock }: StoredLock, callerId: string): boolean {
  return lock.runs.some((run) => run.caller?.id === callerId && !isActive(run));
}

/** The cache may raise the suspicion that a write is late, but only the API server's own locks can confirm it. */
async function reviewSuspectWrite(cached: StoredLock[], search: Search, context: Context): Promise<Outcome> {
  const { request, callerId } = search;
  const guess = judgeObjectRequest(request, await findSenders(cached, 'cached', search));
  // The two caches lag by different times, so they settle it only if they agree on the caller's own operation.
  if (guess.outcome === 'explained' && guess.sender.run.state === 'holding' && guess.sender.run.caller)
    return CLEAN;
  const locks = (await context.leases.involving(callerId)).filter(
    (stored) => !ownerOf(request.metadata) || sameOwner(ownerOfLock(stored), ownerOf(request.metadata)),
  );
  if (!locks.some((stored) => hasLateRun(stored, callerId))) return CLEAN;
  const decision = judgeObjectRequest(request, await findSenders(locks, 'live', search));
  return decision.outcome === 'refuse' ? refuse(decision, search, context) : CLEAN;
}

/** The create of a hook. Hooks carry no ownership metadata, so the caller's locks say whose it is. */
function reviewHookCreate(review: Review, events: string[], context: Context): Outcome | Promise<Outcome> {
  const { id: callerId } = callerOf(review.user);
  const search = searchFor(review, callerId, context.records);
  // A delete hook can follow its uninstall's refusal so closely that the cache does not have it.
  if (events.some((event) => event.endsWith('-delete'))) return reviewSuspectWrite([], search, context);
  const locks = context.leases.cachedInvolving(callerId);
  return locks.some((stored) => hasLateRun(stored, callerId))
    ? reviewSuspectWrite(locks, search, context)
    : CLEAN;
}

/** A create or update of a release's object. The usual case asks nobody anything. */
function reviewWrite(review: Review, context: Context): Outcome | Promise<Outcome> {
  const [owner, former] = [ownerOf(review.object.metadata), ownerOf(review.old?.metadata)];
  if (!owner) return CLEAN;
  const changesOwner = former && !sameOwner(former, owner);
  const locks = context.leases.cachedFor(owner);
  if (!locks.length && !changesOwner) return CLEAN;
  const { id: callerId } = callerOf(review.user);
  const proceed = (): Outcome | Promise<Outcome> => {
    if (!review.dryRun) noteActivity(locks, { review, callerId }, context);
    return changesOwner ? reviewOwnerChange(review, owner, callerId, context) : CLEAN;
  };
  if (review.dryRun || !locks.some((stored) => hasLateRun(stored, callerId))) return proceed();
  return reviewSuspectWrite(locks, searchFor(review, callerId, context.records), context).then((outcome) =>
    outcome === CLEAN ? proceed() : outcome,
  );
}

/** With the policy `hook-failed`, Helm deletes the only sign that it is about to exit with its record open. */
async function noteFailedHook(
  { id, run, own }: Sender,
  { ref, object }: Review,
  { leases }: Context,
): Promise<void> {
  const entry = findHook(own, ref, object.metadata.generateName);
  if (!entry || !hasEndedRun({ entry, object }, run)) return;
  await leases.amend(id, (lock) => {
    const holder = holderOf(lock);
    return holder?.attempt === run.attempt ? change(lock, holder, { hookFailed: true }) : lock;
  });
}

/** Whether the object's own release may delete it with no further question. */
function isOrdinary({ ref, object: { metadata } }: Review, owners: StoredLock[]): boolean {
  const adopted =
    metadata.annotations?.[ADOPTED_BY] || owners.some(({ lock }) => isUnmarkedAdoption(lock, metadata));
  return !adopted && !cascades(ref);
}

/** A delete of an object or hook. A refusal may be milliseconds old, so the locks are read live, unless the caller's uninstall was confirmed a moment ago. */
async function reviewDelete(review: Review, context: Context): Promise<Outcome> {
  const { metadata } = review.object;
  const { id: callerId } = callerOf(review.user);
  const isOwner = (stored: StoredLock): boolean => sameOwner(ownerOfLock(stored), ownerOf(metadata));
  const confirmed = context.leases.justConfirmed().filter(isOwner);
  if (confirmed.some(({ lock }) => soleUninstall(lock, callerId)) && isOrdinary(review, confirmed))
    return CLEAN;

  const search = searchFor(review, callerId, context.records);
  const locks = await context.leases.involving(callerId);
  const owners = locks.filter(isOwner);
  // The usual case needs no manifest: the owner's running operation, with no other run that could be the sender.
  const usual = owners.some(({ lock }) => {
    const [run, ...others] = runsOf(lock, callerId);
    return (
      run &&
      isHolder(run) &&
      !others.length &&
      (run.operation === 'uninstall' || (run.operation === 'upgrade' && locks.length === 1))
    );
  });
  const plain = usual && isOrdinary(review, owners);
  const senders = plain ? [] : await findSenders(locks, 'live', search);
  const affected = await findAffectedReleases(
    review.ref,
    metadata,
    senders.map(({ release }) => release),
    context,
  );
  const decision = judgeObjectRequest(search.request, senders, affected);
  if (decision.outcome === 'refuse') {
    const shared = await isSharedHook(decision.senders[0].id, search.request, context.records);
    return shared ? CLEAN : refuse(decision, search, context);
  }
  noteActivity(owners, search, context);
  if (decision.outcome === 'harmless') {
    await restoreDeleted(review, context);
    const guarded = await reviewProtectedHook(review, context);
    return guarded === CLEAN ? reviewHookInUse(search, senders, context) : guarded;
  }
  await noteFailedHook(decision.sender, review, context);
  return CLEAN;
}

/** A request for anything but a record. kubectl names itself on a write, and Helm's operations send no dry runs. */
export function reviewObject(review: Review, context: Context): Outcome | Promise<Outcome> {
  if (review.operation === 'DELETE') return review.dryRun ? CLEAN : reviewDelete(review, context);
  if (isFromKubectl(review)) return CLEAN;
  const events = hookEventsOf(review.object.metadata);
  return events && !review.dryRun ? reviewHookCreate(review, events, context) : reviewWrite(review, context);
}
