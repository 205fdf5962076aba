import type { Operation } from '../helm/record.js';
import { describeCaller, type Caller } from './caller.js';

/** Where a run stands. When a request could come from several runs, the earlier state in this list has it. */
export const STATES = [
  /** It has the lock, and its record is open. */
  'holding',
  /** It has the lock, but its first write has not been seen in the store yet. */
  'starting',
  /** It reported its own failure, and may still delete what it created. It keeps nobody out. */
  'cleaning',
  /** Its uninstall was refused. Helm ignores that, and goes on to hooks, deletes and the purge. */
  'refused',
  /** It lost the lock, and may still finish because no other operation has begun. */
  'suspended',
  /** It was fenced and then reported its failure, so its clean-up and its atomic rollback come next. */
  'failing',
  /** Its uninstall has met a refusal that Helm does not ignore, so it will not reach the purge. */
  'stopped',
  /** It lost the lock and another operation has begun, but it may still be alive. */
  'fenced',
] as const;
export type State = (typeof STATES)[number];

/** What stands in a caller's way, as messages tell it. */
export interface Blocker {
  operation: Operation;
  revision: number;
  who: string;
  since: number;
}

/** The label or the rule of a namespace that refuses an operation. */
export interface Protection {
  label?: string;
  /** Its place in the annotation, counted from one. */
  rule?: number;
  reason?: string;
  until?: number;
}

/** One Helm process that performs one operation. */
export interface Run {
  state: State;
  operation: Operation;
  revision: number;
  /** The stamp that it puts into its record. Empty if unknown. */
  attempt: string;
  /** Absent for an operation that began while no replica answered. */
  caller?: Caller;
  since: number;
  /** Its last write. */
  seen: number;
  /** When it is forgotten. A holder has no such time. */
  until?: number;
  /** The record's status when it took the lock. Absent if it creates the record. */
  from?: string;
  /** The revision whose objects it prunes. */
  base?: number;
  /** The UID of its record, if it gave up or lost the lock while that record was open. */
  released?: string;
  /** For a refused uninstall, the operation that was in its way. */
  blocker?: Blocker;
  /** For a refused uninstall, its objects that lack Helm's metadata, in the form of `Lock.unmarked`. */
  bareObjects?: Record<string, string[]>;
  /** For a refused uninstall, the protection that refused it. */
  protection?: Protection;
  /** Keys of the requests that were refused because this run could have sent them. */
  refusedOnce?: string[];
  /** The restart count of each container in its pod that could be running it. */
  containers?: Record<string, number>;
  /** The furthest that the release's objects and hooks have come, and when. */
  progress?: { score: number; at: number; inHook?: boolean };
  /** It deleted a failed hook after which Helm exits, so that hook is no longer there to show it. */
  hookFailed?: boolean;
  /** When an earlier, cancelled or failed first install began. Objects created since then are the release's own. */
  earlierInstallStart?: number;
  /** Some of its objects carry the adoption mark. */
  adopting?: boolean;
  /** Its manifest or the one before it lists Leases, whose deletes are otherwise not reviewed. */
  listsLeases?: boolean;
  /** It is Nelm's, which has a lock of its own, and waits until each object that it deletes is gone. */
  byNelm?: boolean;
  /** Its caller has begun another operation since. A replica of 0.1.0 would otherwise fence that one too. */
  shared?: boolean;
}

export interface Lock {
  /** The namespace in the ownership annotation of the release's objects. */
  target?: string;
  runs: Run[];
  /** Adopted objects that bear no mark, until the release has deployed with them. */
  unmarked?: Record<string, string[]>;
  /** Who put the unlock annotation on a record, which is named by its UID. */
  unlock?: { record: string; by: string; at: number };
}

const MAX_PER_STATE = 16;

export const NO_LOCK: Lock = { runs: [] };

/** Whether the holder is dead, and why. */
export interface Verdict {
  dead: boolean;
  cause:
    'forced' | 'hook' | 'pod' | 'heartbeat' | 'heartbeat-lost' | 'failed-hook' | 'ready' | 'stale' | 'recent';
  reason: string;
}

/** An empty lock needs no Lease. */
export function isEmpty({ runs, unmarked, unlock }: Lock): boolean {
  return !runs.length && !unmarked && !unlock;
}

export function isHolder({ state }: Run): boolean {
  return state === 'holding' || state === 'starting';
}

/** Whether the run may still write, as opposed to one that is late or was refused. */
export function isActive(run: Run): boolean {
  return isHolder(run) || run.state === 'cleaning' || run.state === 'suspended';
}

export function holderOf(lock: Lock): Run | undefined {
  return lock.runs.find(isHolder);
}

/** The runs that a caller's request could come from, the likeliest first. An unknown caller could be anyone. */
export function runsOf({ runs }: Lock, callerId: string): Run[] {
  return runs
    .filter(({ caller }) => (caller?.id ?? callerId) === callerId)
    .toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || b.since - a.since);
}

export function change(lock: Lock, run: Run, changes: Partial<Run>): Lock {
  return { ...lock, runs: lock.runs.map((other) => (other === run ? { ...run, ...changes } : other)) };
}

export function forget(lock: Lock, run: Run): Lock {
  return { ...lock, runs: lock.runs.filter((other) => other !== run) };
}

/** Adds a run. When its state has too many, the oldest of them is forgotten. */
export function remember(lock: Lock, run: Run): Lock {
  const runs = [...lock.runs, run];
  const newer = ({ state, since }: Run): Run[] =>
    runs.filter((other) => other.state === state && other.since > since);
  return { ...lock, runs: runs.filter((other) => newer(other).length < MAX_PER_STATE) };
}

export function blockerOf({ operation, revision, caller, since }: Run): Blocker {
  return { operation, revision, who: describeCaller(caller), since };
}

/** When a first install began that never deployed, if no other operation has begun since. */
export function unfinishedInstallStart({ runs }: Lock): number | undefined {
  const run = runs.findLast(
    ({ state, operation, revision }) => state === 'suspended' && operation === 'install' && revision === 1,
  );
  return run && (run.earlierInstallStart ?? run.since);
}
