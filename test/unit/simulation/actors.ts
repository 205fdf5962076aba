import type { Limit } from './limits.js';
import type { Release } from './release.js';
import type { Plural, Resource } from './store.js';

export type Verb = 'install' | 'upgrade' | 'rollback' | 'uninstall';

export interface UserInfo {
  username: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

/** One Helm process or one person, as they really are. The guard sees only `user`. */
export interface Actor {
  name: string;
  tool: 'helm' | 'helm test' | 'kubectl';
  release: string;
  /** Equal for two actors that admission cannot tell apart. */
  credential: string;
  user: UserInfo;
  exited?: boolean;
  /** It has stalled for so long that it may rightly be taken for dead. */
  silent?: boolean;
  /** Its report of failure never reached the guard, which therefore expects no clean-up. */
  failureUnheard?: boolean;
  /** When one of its requests for an object, or its report of failure, was last refused. */
  stoppedAt?: number;
  /** Its latest operation whose opening write was stored. */
  operation?: Operation;
  /** What became of its latest opening write, if that was not stored. An uninstall goes on regardless. */
  unopened?: 'refused' | 'unheard';
}

/** What an operation is about to do. */
export interface Plan {
  verb: Verb;
  release: Release;
  /** The objects that it deletes if all goes well. */
  deletes: string[];
}

export interface Operation extends Plan {
  actor: Actor;
  /** When admission saw its opening write. */
  admitted: number;
  /** Whether its own last record write has been stored. */
  ended?: boolean;
  /** The limit by which the guard takes it to have ended, although it runs on. */
  excuse?: Limit;
  /** Whether a record write of its own was refused after it had been overtaken. */
  heardLate?: boolean;
  /** When its own `failed` write was stored. */
  failedAt?: number;
  /** Why another operation may begin although this one has not ended. */
  forfeited?: string;
  /** When its record was deleted. */
  recordGone?: number;
  /** When another operation began, and which. */
  overtaken?: { at: number; by: Operation };
}

export interface Request {
  actor: Actor;
  verb: 'CREATE' | 'UPDATE' | 'DELETE';
  plural: Plural;
  name: string;
  /** Gives the object to store. It is asked again if the stored one changes during admission. */
  build?: (old: Resource | undefined) => Resource;
  options?: { fieldManager?: string; propagationPolicy?: string };
  /** Set on a record write that opens an operation. */
  opens?: Plan;
}

/** One pass of a request through admission. */
export interface Attempt extends Request {
  old?: Resource;
  object?: Resource;
  /** How far the caches of the replica that was asked run behind. */
  lag: number;
}

export interface Result {
  outcome: 'stored' | 'refused' | 'not found' | 'exists' | 'lost' | 'outage';
  code: number;
  message: string;
  warnings: string[];
  /** What was stored under that name when admission last looked. */
  old?: Resource;
}
