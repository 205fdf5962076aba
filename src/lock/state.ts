import { operationOf, type Operation, type Revision } from '../helm/record.js';
import type { Caller } from './caller.js';

/** How long an admitted write may take to be stored before it counts as lost. */
export const STORE_GRACE = 3000;
/** How long after its `failed` write Helm may still be cleaning up. */
export const CLEANUP_WINDOW = 5000;
/** How long a displaced holder is known by its identity. Its record writes are refused for ever. */
export const FENCE_TTL = 3_600_000;
/** For a holder that most likely has nothing more to write. */
export const SHORT_FENCE_TTL = 30_000;
const MAX_REMEMBERED = 16;

/** One run of Helm on one revision. */
export interface Attempt {
  operation: Operation;
  revision: number;
  /** `info.last_deployed`, or `info.deleted` for an uninstall. Empty if unknown. */
  attempt: string;
  /** Absent for an operation that began while no replica answered. */
  caller?: Caller;
}

export interface Holder extends Attempt {
  since: number;
  /** Its last write. */
  seen: number;
  /** The record's status when the lock was taken. Absent if the operation creates the record. */
  from?: string;
  /** Restart counts of the containers that were running in its pod. */
  containers?: Record<string, number>;
  /** The furthest that the release's objects and hooks have come, and when. */
  progress?: { score: number; at: number };
  /** It reported its own failure. */
  ended?: boolean;
  /** Some of its objects carry the adoption mark. */
  adopting?: boolean;
}

/** A holder that lost the lock and may still be alive. */
export interface Fence extends Attempt {
  until: number;
  /** The record whose lock was released on purpose. It counts as unlocked even while it is pending. */
  released?: string;
  /** Another operation has begun. Until then the holder may come back and finish. */
  superseded?: boolean;
  /** Its identity has begun another operation, so only its record writes can be told apart. */
  shared?: boolean;
  /** Its record is gone, so its failure write will never reach admission. */
  recordGone?: boolean;
}

/** What stands in a caller's way, as messages tell it. */
export interface Blocker {
  operation: Operation;
  revision: number;
  who: string;
  since: number;
}

/** A refused write that Helm ignores, remembered so that what Helm does next is refused too. */
export interface Refusal {
  of: 'uninstall' | 'cleanup';
  callerId: string;
  revision: number;
  attempt: string;
  until: number;
  blocker?: Blocker;
  /** Helm has since met a refusal that it does not ignore. */
  stopped?: boolean;
}

export interface Lock {
  /** The namespace in the ownership annotation of the release's objects. */
  target?: string;
  holder?: Holder;
  fences: Fence[];
  refusals: Refusal[];
}

export const NO_LOCK: Lock = { fences: [], refusals: [] };

export function isEmpty(lock: Lock): boolean {
  return !lock.holder && !lock.fences.length && !lock.refusals.length;
}

export type Phase = 'storing' | 'open' | 'closed' | 'lost';

/** Where a holder stands by the records, which are the truth. */
export function phaseOf(holder: Holder, head: Revision | undefined, now: number): Phase {
  const status = head?.revision === holder.revision ? head.status : undefined;
  if (operationOf(status) === holder.operation) return 'open';
  if (holder.ended) return 'closed';
  if (head && head.revision > holder.revision) return 'lost';
  if (status === holder.from) return now - holder.seen < STORE_GRACE ? 'storing' : 'lost';
  return status === undefined && holder.operation !== 'uninstall' ? 'lost' : 'closed';
}

/** Takes the lock from its holder and remembers who that was. */
export function displace(lock: Lock, until: number, details: Partial<Fence> = {}): Lock {
  if (!lock.holder) return lock;
  const { operation, revision, attempt, caller } = lock.holder;
  const fence = { operation, revision, attempt, caller, until, ...details };
  return { ...lock, holder: undefined, fences: [...lock.fences, fence].slice(-MAX_REMEMBERED) };
}

export function unknownHolder(head: Revision, operation: Operation): Holder {
  // The API server's timestamps are cut to whole seconds.
  const seen = head.written + 1000;
  const since = operation === 'uninstall' ? head.written : head.created;
  return { operation, revision: head.revision, attempt: '', since, seen, from: head.status };
}

/** The fence of an open head whose lock was released. It lasts for as long as that head stays open. */
export function releaseOf(lock: Lock, head: Revision | undefined): Fence | undefined {
  const operation = operationOf(head?.status);
  return lock.fences.findLast((fence) => fence.released === head?.uid && fence.operation === operation);
}

/** Brings a stored lock in line with the head and the clock. Every decision starts from this. */
export function reconcile(stored: Lock, head: Revision | undefined, now: number): Lock {
  const released = releaseOf(stored, head);
  let lock: Lock = {
    ...stored,
    fences: stored.fences.filter((fence) => fence.until > now || fence === released),
    refusals: stored.refusals.filter((refusal) => refusal.until > now),
  };
  const { holder } = lock;
  const phase = holder && phaseOf(holder, head, now);
  if (phase === 'open' || phase === 'storing') return lock;
  if (holder && phase === 'lost') {
    const recordGone = holder.revision > (head?.revision ?? 0);
    // A holder that has written only once, and has no record, was most likely never stored.
    const ttl = holder.seen > holder.since || holder.progress ? FENCE_TTL : SHORT_FENCE_TTL;
    lock = displace(lock, now + ttl, { recordGone });
  } else if (holder && !(holder.ended && now - holder.seen < CLEANUP_WINDOW)) {
    lock = { ...lock, holder: undefined };
  }
  const operation = operationOf(head?.status);
  return head && operation && !released ? { ...lock, holder: unknownHolder(head, operation) } : lock;
}

/** Gives the lock to a new holder. From here on, earlier holders' writes are refused. */
export function acquire(lock: Lock, holder: Holder, now: number): Lock {
  const id = holder.caller?.id;
  const fences = lock.fences
    .filter((fence) => !sameAttempt(fence, holder))
    .map((fence) => ({
      ...fence,
      // Two uninstalls want the same end, and stopping either could leave the purge half done.
      superseded: fence.superseded || fence.operation !== 'uninstall' || holder.operation !== 'uninstall',
      shared: fence.shared || fence.caller?.id === id,
    }));
  // Starting afresh ends a refusal, but a job with the same credential may still be sending its deletes.
  const refusals = lock.refusals.map((r) =>
    r.callerId === id ? { ...r, until: Math.min(r.until, now + 2000) } : r,
  );
  return { ...lock, holder, fences, refusals };
}

export function remember(lock: Lock, refusal: Refusal): Lock {
  const others = lock.refusals.filter(
    (r) => r.callerId !== refusal.callerId || r.attempt !== refusal.attempt,
  );
  return { ...lock, refusals: [...others, refusal].slice(-4 * MAX_REMEMBERED) };
}

export function sameAttempt(a: Attempt, b: Pick<Attempt, 'revision' | 'attempt'>): boolean {
  return a.revision === b.revision && a.attempt === b.attempt;
}

/** The fence that stops this caller by its identity alone. */
export function fenceOn(lock: Lock, callerId: string, now: number): Fence | undefined {
  return lock.fences.find((f) => f.superseded && !f.shared && f.caller?.id === callerId && f.until > now);
}

export function withoutFence(lock: Lock, fence: Fence): Lock {
  return { ...lock, fences: lock.fences.filter((other) => other !== fence) };
}

export function callersOf(lock: Lock): string[] {
  const ids = [lock.holder, ...lock.fences].map((attempt) => attempt?.caller?.id);
  return [...new Set([...ids, ...lock.refusals.map((refusal) => refusal.callerId)])].filter(
    (id) => id !== undefined,
  );
}
