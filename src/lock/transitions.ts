import { begin, beginAgain, nextOperation, restore, resume } from './begin.js';
import { allow, type Action, type Decision, type RunAction, type Situation } from './decision.js';
import { classify, type RecordEvent, type RecordWrite } from './events.js';
import { byPosition, prune, takeOver } from './position.js';
import { attribute, roleOf, type Role } from './roles.js';
import {
  fail,
  finish,
  noteLife,
  refuseCleanup,
  refuseEnd,
  refuseFail,
  refuseLate,
  refuseOnce,
} from './steps.js';

type Table = Record<Role, Partial<Record<RecordEvent, RunAction>>> & {
  stranger: Record<RecordEvent, Action>;
};

/**
 * What happens to a record write, by its sender's role and its event. docs/architecture.md shows the same
 * table beside the state diagram. An event that a role's row lacks is judged as a stranger's.
 */
export const TRANSITIONS: Table = {
  holder: {
    Begin: beginAgain,
    Continue: noteLife,
    Deploy: allow,
    Fail: fail,
    Supersede: allow,
    Purge: allow,
  },
  cleaning: { Begin: nextOperation, Fail: allow },
  suspended: {
    Begin: resume,
    Continue: resume,
    Deploy: finish,
    Fail: fail,
    Supersede: resume,
    Purge: finish,
  },
  fenced: {
    Begin: refuseCleanup,
    Continue: refuseLate,
    Deploy: refuseEnd,
    Fail: refuseFail,
    Supersede: refuseOnce,
    Purge: refuseOnce,
  },
  refused: {
    Begin: refuseLate,
    Continue: refuseLate,
    Deploy: refuseLate,
    Supersede: refuseOnce,
    Purge: refuseOnce,
  },
  stranger: {
    Begin: begin,
    Continue: byPosition,
    Deploy: byPosition,
    Fail: byPosition,
    Supersede: byPosition,
    Purge: prune,
    Takeover: takeOver,
    Restore: restore,
    Test: byPosition,
  },
};

/** Decides a record write in three steps: its event, its sender, and the transition for the two. */
export function decide(write: RecordWrite, situation: Situation): Decision {
  const event = classify(write, situation.history.head);
  const run = attribute(write, event, situation.lock, situation.history);
  const step = { ...situation, write };
  return (run && TRANSITIONS[roleOf(run)][event]?.(step, run)) ?? TRANSITIONS.stranger[event](step);
}
