import type { Cluster } from '../cluster/cluster.js';
import type { OperationLog } from '../findings/finding.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import type { ExtraReviews } from '../lock/extra-reviews.js';
import type { Run, Verdict } from '../lock/state.js';
import type { NoteActivity } from './note-activity.js';

/** What the server gives to every review. */
export interface Services extends Cluster {
  noteActivity: NoteActivity;
  /** Fails a dead holder's record, unless it has changed or must be left. */
  markFailed: (id: ReleaseId, holder: Run, head: Revision, verdict: Verdict) => Promise<boolean>;
  /** Resolves once the API server sends the reviews that a stored lock needs. */
  requestReviews: (reviews: ExtraReviews) => Promise<void>;
  logOperation: OperationLog;
  /** Hears of a fault in helm-guard's own code. */
  reportFault: (error: unknown) => void;
}

export interface Context extends Services {
  /** How long the review may take. */
  timeout: number;
  /** Fires when the review's time is up. It is made on first use, since most reviews never wait. */
  deadline: () => AbortSignal;
}
