import type { Actor, Attempt, Operation, Plan, Request, Result } from './actors.js';
import { fromRecord, type Release } from './release.js';

// Everything that the referee lets pass although it breaks a promise is in this file.

export const LIMITS = {
  atomicLookalike: 'an uninstall under the credential of an open install looks like its atomic clean-up',
  failedReinstall: "a silent install's atomic clean-up looks like a person removing the failed reinstall",
  twin: 'an open operation under the same credential could send the same request',
  cleanupLookalike: 'an operation under the same credential has just failed, and its clean-up could send it',
  pruneLookalike: 'pruning an open record looks like its own run, or its controller, deleting it',
  failedFirst: 'the run had reported its failure before the other began, so its clean-up is no late write',
  numberFreed: 'a create that had lost its race was stored after the winning record was deleted',
  stalledOnItsWayOut: 'the run stalled for a minute between its last requests',
  recordGone: 'an operation under the same credential is open, and one of the two records is gone',
  refusedOnce: 'the same request of the same credential was refused once',
  staleCache: "the replica's cache had not seen the takeover",
  admittedBefore: 'the request was admitted before the takeover',
  unheard: 'a write never reached admission, was lost, or failed open',
} as const;
export type Limit = (typeof LIMITS)[keyof typeof LIMITS];

/** The manual gives a clean-up 5 s, from a timestamp in whole seconds. */
const CLEANUP_TIME = 6000;
const LAST_REQUESTS = 60_000;

export interface Circumstances {
  /** Each release's latest operation, if it is open or was recovered. */
  current: Operation[];
  /** The operations that have reported their own failure. */
  failed: Operation[];
  /** The requests that were refused with the promise that a repeat would pass, by `requestKey`. */
  refusedOnce: Set<string>;
}

function statusOf({ object }: Attempt): string | undefined {
  return object && fromRecord(object).status;
}

/** Equal for two requests that admission cannot tell apart. A clean-up's revision and stamp are always new. */
export function requestKey(attempt: Attempt): string {
  const { actor, verb, plural, name, old, object, opens } = attempt;
  const content = plural === 'secrets' ? statusOf(attempt) : object?.data?.value;
  // A run has one purge, so the delete of any old record counts as that request.
  const purges =
    plural === 'secrets' && !object && old && /^(superseded|failed)$/.test(fromRecord(old).status);
  return [actor.credential, verb, plural, opens || purges ? actor.release : name, content].join(' ');
}

function looksLikeAtomicCleanup(uninstaller: Actor, open: Operation): boolean {
  return open.verb === 'install' && open.actor.credential === uninstaller.credential;
}

export function looksLikeOwnPurge(pruner: Actor, open: Operation): boolean {
  return open.verb === 'uninstall' && open.actor.credential === pruner.credential;
}

/** `helm test` rewrites the record as it read it, and so does a recovered run that returns. */
export function mayReopen(test: Attempt, recovered: Operation | undefined): boolean {
  if (!recovered || recovered.ended || recovered.actor.credential !== test.actor.credential) return false;
  const { revision, status } = recovered.release;
  const written = test.object && fromRecord(test.object);
  return written?.revision === revision && written.status === status;
}

/** An object that existed before a release's first attempt is meant to survive that attempt's clean-up. */
export function keepsOlderObject({ verb }: Request, { code, old }: Result): boolean {
  return (
    verb === 'DELETE' && code === 404 && old?.metadata.annotations?.['helm-guard.io/adopted-by'] !== undefined
  );
}

/** `install --replace` supersedes only the head, so in plain Helm too an older revision stays deployed. */
export function leavesTwoDeployed({ verb }: Plan, history: Release[]): boolean {
  return verb === 'install' && history.some(({ status }) => status === 'deployed');
}

function couldSend({ verb, release, deletes }: Operation, attempt: Attempt): boolean {
  const { plural, name, object } = attempt;
  if (plural === 'jobs' || plural === 'pods') {
    const event = verb === 'uninstall' ? 'delete' : verb;
    return release.hooks.some((hook) => hook.name === name && hook.events.some((e) => e.endsWith(event)));
  }
  if (release.name !== attempt.actor.release) return false;
  if (plural === 'secrets') return statusOf(attempt) === 'superseded';
  if (!object) return deletes.includes(name);
  return verb !== 'uninstall' && release.objects.includes(name) && object.data?.value === release.value;
}

/** The limit, if any, that excuses an operation that begins during another. */
export function limitOnBeginning(
  actor: Actor,
  plan: Plan,
  open: Operation,
  all: Operation[],
): Limit | undefined {
  if (plan.verb === 'uninstall')
    return looksLikeAtomicCleanup(actor, open) ? LIMITS.atomicLookalike : undefined;
  const freed = all.some((other) => other.recordGone && other.release.revision === plan.release.revision);
  return freed && (actor.operation?.admitted ?? Infinity) < open.admitted ? LIMITS.numberFreed : undefined;
}

/** The limit, if any, that excuses the delete of a running operation's record. */
export function limitOnPruning(
  attempt: Attempt,
  open: Operation,
  refusedOnce: Set<string>,
): Limit | undefined {
  if (attempt.verb !== 'DELETE') return undefined;
  if (open.actor.credential === attempt.actor.credential) return LIMITS.pruneLookalike;
  return refusedOnce.has(requestKey(attempt)) ? LIMITS.refusedOnce : undefined;
}

function couldCleanUp({ actor, release, failedAt = 0 }: Operation, attempt: Attempt): boolean {
  const listed = attempt.verb === 'DELETE' && release.objects.includes(attempt.name);
  return listed && actor.credential === attempt.actor.credential && Date.now() - failedAt <= CLEANUP_TIME;
}

function removesFailedReinstall({ verb, heardLate }: Operation, attempt: Attempt): boolean {
  const old = attempt.plural === 'secrets' && attempt.old ? fromRecord(attempt.old) : undefined;
  const removes = old?.revision === 1 && old.status === 'failed' && statusOf(attempt) === 'uninstalling';
  return verb === 'install' && !heardLate && removes;
}

/** The limit, if any, that excuses a request of an overtaken or refused run as admission sees it now. */
export function limitOn(
  attempt: Attempt,
  { current, failed, refusedOnce }: Circumstances,
): Limit | undefined {
  const { actor, verb, plural, lag } = attempt;
  const own = actor.operation;
  if (actor.unopened === 'unheard' || actor.failureUnheard) return LIMITS.unheard;
  if (own?.excuse) return own.excuse;
  if (!own?.overtaken && !actor.unopened) return LIMITS.admittedBefore;
  if (refusedOnce.has(requestKey(attempt))) return LIMITS.refusedOnce;

  if (Date.now() - (actor.stoppedAt ?? Infinity) > LAST_REQUESTS) return LIMITS.stalledOnItsWayOut;
  if (failed.some((twin) => twin.actor !== actor && couldCleanUp(twin, attempt)))
    return LIMITS.cleanupLookalike;

  const twins = current.filter(
    (other) => other.actor !== actor && other.actor.credential === actor.credential,
  );
  if (twins.some((twin) => couldSend(twin, attempt))) return LIMITS.twin;
  if (!own?.overtaken) return undefined;
  const { at, by } = own.overtaken;
  if (by.verb === 'uninstall' && looksLikeAtomicCleanup(by.actor, own)) return LIMITS.atomicLookalike;
  if (removesFailedReinstall(own, attempt)) return LIMITS.failedReinstall;
  const here = twins.filter((twin) => twin.release.name === actor.release);
  if (
    plural === 'configmaps' &&
    here.some((twin) => twin.recordGone || (own.recordGone && verb !== 'DELETE'))
  )
    return LIMITS.recordGone;
  // Deletes and a run's own record writes are judged by the API server's state. The rest start from a cache.
  const cached = plural === 'secrets' ? statusOf(attempt) === 'superseded' : verb !== 'DELETE';
  if (cached && Date.now() <= at + lag) return LIMITS.staleCache;
  return attempt.opens && Date.now() <= (own.recordGone ?? -Infinity) + lag ? LIMITS.staleCache : undefined;
}
