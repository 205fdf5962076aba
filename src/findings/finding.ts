import type { ObjectRef } from '../helm/object.js';
import type { Owner } from '../helm/ownership.js';
import type { Operation, ReleaseId } from '../helm/record.js';
import type { Blocker } from '../lock/state.js';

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
  | { code: 'ReleaseBusy'; release: ReleaseId; refused: Operation; blocker: Blocker; life?: string }
  | {
      code: 'OperationSuperseded';
      release: ReleaseId;
      refused: Operation;
      revision: number;
      blocker?: Blocker;
      /** Until when the caller's identity is barred from the release's objects. */
      until?: number;
    }
  | { code: 'OwnershipConflict'; claimant: Owner; conflicts: Conflict[] }
  | { code: 'ObjectKept'; object: ObjectRef; deleter: Owner; owner?: Owner }
  | { code: 'InvalidPolicy'; namespace: string; problems: string[] }
  | { code: 'GuardUnavailable'; cause: string; refuse: boolean }
  | { code: 'OperationTakenOver'; release: ReleaseId; blocker: Blocker }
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

const REFUSING = new Set([
  'ReleaseBusy',
  'OperationSuperseded',
  'OwnershipConflict',
  'ObjectKept',
  'InvalidPolicy',
]);

/** Whether `enforce` refuses the request for this finding, or only tells the client. */
export function refuses(finding: Finding): boolean {
  return finding.code === 'GuardUnavailable' ? finding.refuse : REFUSING.has(finding.code);
}
