import type { Major } from '../harness/tools.js';

export const IDENTITIES = ['alice', 'bob', 'ci'] as const;
export type Identity = (typeof IDENTITIES)[number];

/** A release has at most one object of each kind, because Helm writes objects of one kind in parallel. */
export const KINDS = ['Secret', 'ConfigMap', 'Role'] as const;
export type Kind = (typeof KINDS)[number];

export type Verb = 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test' | 'kubectl';

/** What an install or an upgrade renders. */
export interface Contents {
  kinds: Kind[];
  /** The events that have a hook Job. */
  jobs: string[];
  /** Adds a hook whose name is the same in every release. */
  commonHook: boolean;
  /** Adds an object that the API server rejects. */
  invalid: boolean;
}

export interface Pause {
  /** The write to hold, counted from the start of the operation. A shorter one stops at its last write. */
  write: number;
  /** Counts from the start of the `--atomic` clean-up instead. */
  inCleanup: boolean;
}

export interface Command {
  /** Also the value that the command's objects carry. */
  id: string;
  identity: Identity;
  verb: Verb;
  release: string;
  major: Major;
  args: string[];
  contents?: Contents;
  /** The event whose hook Job fails. */
  failingHook?: string;
  pause?: Pause;
}

export type Step =
  | { action: 'run'; command: Command }
  | { action: 'kill' | 'resume' | 'unlock' | 'delete the record of'; id: string };

function describeCommand(command: Command): string {
  const { id, identity, verb, release, major, args, contents, failingHook, pause } = command;
  const words = verb === 'kubectl' ? [verb, ...args] : [`helm${major}`, verb, release, ...args];
  const notes = [
    contents && [...contents.kinds, ...(contents.invalid ? ['an invalid Service'] : [])].join(' '),
    contents?.jobs.length && `Jobs ${contents.jobs.join(' ')}`,
    contents?.commonHook && 'the common hook',
    failingHook && `${failingHook} fails`,
    pause && `pauses at write ${pause.write}${pause.inCleanup ? ' of its clean-up' : ''}`,
  ].filter(Boolean);
  return `${id} = ${identity}: ${words.join(' ')}${notes.length ? `  (${notes.join('; ')})` : ''}`;
}

export function describeStep(step: Step): string {
  return step.action === 'run' ? describeCommand(step.command) : `${step.action} ${step.id}`;
}
