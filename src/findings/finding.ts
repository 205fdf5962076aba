import type { Milestone } from '../helm/milestones.js';
import type { ObjectRef } from '../helm/object.js';
import type { Owner } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import type { Caller } from '../lock/caller.js';
import type { LockFinding } from '../lock/decision.js';
import type { Blocker } from '../lock/state.js';
import type { Mode } from '../policy/policy.js';
import type { ChartReplaced } from '../validators/chart-replaced.js';
import type { InvalidPolicy } from '../validators/namespace-policy.js';
import type { ObjectKept } from '../validators/object-removal.js';
import type { Overdue } from '../validators/overdue.js';

export interface Conflict {
  object: ObjectRef;
  owner: Owner;
}

export interface Leftover {
  object: ObjectRef;
  keys: string[];
}

/** Something that a rule noticed. Rules do not know what the namespace's mode will make of it. */
export type Finding =
  | LockFinding
  | ChartReplaced
  | ObjectKept
  | InvalidPolicy
  | Overdue
  | { code: 'ManagedElsewhere'; release: ReleaseId; controller: string }
  | { code: 'ReleaseUnlocked'; release: ReleaseId; revision: number }
  | { code: 'FencesLifted'; release: ReleaseId; runs: Blocker[] }
  | { code: 'OwnershipConflict'; claimant: Owner; conflicts: Conflict[] }
  | ({ code: 'ObjectSkipped'; release: Owner } & Conflict)
  | { code: 'ObjectsCommentedOut'; release: ReleaseId; objects: ObjectRef[]; revisions: number[] }
  | { code: 'InternalError'; refuse: boolean }
  | { code: 'GuardUnavailable'; cause: string; refuse: boolean }
  | { code: 'UnreadableRecord'; release: ReleaseId; revision: number; cause: string }
  | { code: 'RevisionStorm'; release: ReleaseId; revision: number; interval: number }
  | ({ code: 'LeftoverKeys' } & Leftover)
  | { code: 'ObjectAdopted'; object: ObjectRef; release: Owner }
  | { code: 'AdoptionPreview'; text: string }
  | { code: 'ReleaseRecovered'; release: ReleaseId; blocker: Blocker; reason: string }
  | {
      code: 'ReleaseStuck';
      release: ReleaseId;
      blocker: Blocker;
      reason: string;
      controller?: string;
      why: string;
    }
  | { code: 'RevisionSuperseded'; release: ReleaseId; revision: number }
  | { code: 'Probe'; mode: string };

export interface Circumstances {
  mode: Mode;
  subject: ObjectRef & { uid?: string };
  user?: string;
  dryRun?: boolean;
}

/** Sends one finding to the log, the metrics and an Event. */
export type Audit = (finding: Finding, circumstances: Circumstances) => void;

/** Sends the start or end of an operation to the log. `attempt` tells two runs on one revision apart. */
export type OperationLog = (
  entry: Milestone & {
    release: ReleaseId;
    revision: number;
    attempt: string;
    chart?: string;
    chartVersion?: string;
    caller?: Caller;
  },
) => void;

const REFUSING = new Set([
  'ReleaseBusy',
  'OperationSuperseded',
  'OwnershipConflict',
  'ChartReplaced',
  'ReleaseProtected',
  'ObjectKept',
  'InvalidPolicy',
]);

/** Whether `enforce` refuses the request for this finding, or only tells the client. */
export function refuses(finding: Finding): boolean {
  return ('refuse' in finding ? finding.refuse : undefined) ?? REFUSING.has(finding.code);
}
