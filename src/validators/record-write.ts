import type { Finding } from '../findings/finding.js';
import type { Stamps } from '../helm/payload.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import type { Caller } from '../lock/caller.js';
import type { Verdict } from '../liveness/verdict.js';
import type { Holder, Lock } from '../lock/state.js';

interface Write {
  release: ReleaseId;
  revision: number;
  /** The status that is written, or that a deleted record had. */
  status: string;
  caller: Caller;
  /** Sent by kubectl or the like, and not by Helm's storage. */
  byHand: boolean;
  /** What the lock should know if this write takes it. */
  details?: Pick<Holder, 'containers' | 'adopting'> & { target?: string };
}

export type RecordCreate = Write & { verb: 'create'; stamps: Stamps };
export type RecordUpdate = Write & { verb: 'update'; stamps: Stamps; old: Revision & { stamps: Stamps } };
export type RecordDelete = Write & { verb: 'delete' };
export type RecordWrite = RecordCreate | RecordUpdate | RecordDelete;

/** The release as a rule sees it. The lock is already reconciled with the head. */
export interface Situation {
  lock: Lock;
  head: Revision | undefined;
  now: number;
  /** The verdict on the holder, once a rule has asked for it. */
  verdict?: Verdict;
}

export interface Ruling {
  /** The lock to store before answering. Absent if it need not change. */
  lock?: Lock;
  finding?: Finding;
  /** The write takes the lock. */
  acquired?: boolean;
  /** The rule cannot decide yet: another write is being stored, or it needs a verdict on the holder. */
  needs?: 'time' | 'verdict';
}
