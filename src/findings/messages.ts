import { describeObject, type ObjectRef } from '../helm/object.js';
import { ownerKey } from '../helm/ownership.js';
import type { Blocker, Protection } from '../lock/state.js';
import { STORE_LIMIT } from '../lock/timers.js';
import { formatDuration } from '../policy/duration.js';
import { PROTECT_ANNOTATION, PROTECT_LABEL } from '../policy/policy.js';
import {
  adoptCommand,
  bypassCommand,
  command,
  guardCommand,
  helmCommand,
  keepCommand,
  kubectlCommand,
  liftProtectionCommand,
  replaceCommand,
  unlockCommand,
} from './commands.js';
import type { ObjectKept } from '../validators/object-removal.js';
import type { Finding } from './finding.js';

// No message may quote Helm's own error texts: Sveltos uninstalls a release when it sees some of them.

type Writers = {
  [Code in Finding['code']]: (finding: Extract<Finding, { code: Code }>, now: number) => string[];
};

export function describeBlocker({ operation, revision, who, since }: Blocker, now: number): string {
  return `${operation} of revision ${revision} by ${who}, started ${formatDuration(now - since)} ago`;
}

export function describeProtection({ label, rule, reason, until }: Protection): string {
  const source = label ? `the label ${PROTECT_LABEL}=${label}` : `rule ${rule} of ${PROTECT_ANNOTATION}`;
  return `${source}${until ? `, until ${new Date(until).toISOString().replace('.000', '')}` : ''}${reason ? ` (${reason})` : ''}`;
}

/** Names the first few. */
export function describeObjects(refs: ObjectRef[], shown = 5): string {
  const more = refs.length > shown ? ` and ${refs.length - shown} more` : '';
  return refs.slice(0, shown).map(describeObject).join(', ') + more;
}

function whyKept(finding: ObjectKept): string {
  const deleter = ownerKey(finding.deleter);
  switch (finding.reason) {
    case 'owned':
      return `it belongs to release ${ownerKey(finding.owner)}, not to ${deleter}`;
    case 'adopted':
      return `it existed before release ${deleter}, which never deployed with it`;
    case 'depended-on':
      return `deleting it would delete records or objects of release ${finding.dependents.map(ownerKey).toSorted().join(', ')}`;
    case 'hook':
      return `it is now a hook of release ${deleter}, which has just made it`;
    case 'commented-out':
      return `the revision that release ${deleter} rolls back to had it too`;
  }
}

const ONCE =
  'If you sent this command yourself, repeat it: it looks like a step of that Helm run, so it is refused only once.';

const WRITERS: Writers = {
  ReleaseBusy: ({ release, refused, blocker, life, unstored, once }, now) => [
    `${refused ? `${refused} of` : 'write to'} ${ownerKey(release)} refused: it is locked by the ${describeBlocker(blocker, now)}${life ? `; ${life}` : ''}.`,
    unstored
      ? `Wait and retry. That operation's record is not stored yet, and without it the lock ends within ${formatDuration(STORE_LIMIT)}.`
      : `Wait and retry. If that operation is dead: ${unlockCommand(release, blocker.revision)}`,
    ...(once ? [ONCE] : []),
  ],
  OperationSuperseded: ({ release, refused, revision, blocker, once }, now) => [
    `late write to ${ownerKey(release)} refused: ${refused ? `the ${refused} of` : 'an earlier read of'} revision ${revision} was overtaken by ${blocker ? `the ${describeBlocker(blocker, now)}` : 'a later operation'}.`,
    ...(once ? [ONCE] : []),
    `See what happened, then run Helm again if you still mean it: ${helmCommand(release, 'history')}`,
  ],
  ReleaseProtected: ({ release, refused, protection, hook, once }) => [
    `${refused} of ${ownerKey(release)} refused: it is protected by ${describeProtection(protection)}.`,
    ...(hook
      ? [`Deleting the hook ${describeObject(hook)} is the first step of an uninstall, so it is refused too.`]
      : []),
    ...(once ? [ONCE] : []),
    `To lift that, ${protection.label ? 'remove the label' : 'change the rule'}: ${liftProtectionCommand(release.namespace, protection)}`,
  ],
  ManagedElsewhere: ({ release, controller }) => [
    `${ownerKey(release)} is managed by ${controller}, which may undo this change. Change it there.`,
  ],
  ReleaseUnlocked: ({ release, revision }) => [
    `revision ${revision} of ${ownerKey(release)} is being unlocked.`,
  ],
  FencesLifted: ({ release, runs }, now) => [
    runs.length
      ? `${ownerKey(release)} no longer fences the ${runs.map((run) => describeBlocker(run, now)).join('; the ')}.`
      : `${ownerKey(release)} fences nobody.`,
  ],
  HookOverdue: ({ release, blocker, hook, since }, now) => [
    `the hook ${describeObject(hook)} has been running for ${formatDuration(now - since)}, and keeps ${ownerKey(release)} locked for the ${describeBlocker(blocker, now)}.`,
    `If it is stuck, delete it, and recovery follows: ${kubectlCommand('delete', hook)}`,
  ],
  OperationSilent: ({ release, blocker, since, waitingFor }, now) => [
    `${ownerKey(release)} is locked by the ${describeBlocker(blocker, now)}. That has shown no life for ${formatDuration(now - since)}${waitingFor.length ? `, and may be waiting for ${describeObjects(waitingFor)}` : ''}.`,
    `See when it will be recovered: ${guardCommand('status', release)}`,
  ],
  OwnershipConflict: ({ claimant, conflicts }) => [
    `release ${ownerKey(claimant)} refused: it would take ${conflicts.length} object(s) from other releases.`,
    ...conflicts.map(({ object, owner }) => `  ${describeObject(object)} belongs to ${ownerKey(owner)}`),
    `Drop them from the chart, or move them: ${adoptCommand(
      claimant,
      ['CHART'],
      conflicts.map((c) => c.owner),
    )}`,
  ],
  ChartReplaced: (finding) => [
    `upgrade of ${ownerKey(finding.release)} refused: it would replace the chart ${finding.from} with ${finding.to}, and delete ${finding.deleted.length} object(s).`,
    ...finding.deleted.map((object) => `  ${describeObject(object)}`),
    `If this is another application, give it another release name. To replace this one, confirm and run Helm again: ${replaceCommand(finding)}`,
  ],
  ObjectKept: (finding) => [
    `${describeObject(finding.object)} was kept: ${whyKept(finding)}.`,
    ...(finding.answer === 'fails-operation'
      ? [`To keep it and go on, run this and retry: ${keepCommand(finding.object)}`]
      : []),
    finding.reason === 'owned'
      ? `See: ${kubectlCommand('describe', finding.object)}`
      : `If you do want it gone: ${kubectlCommand('delete', finding.object)}`,
    ONCE,
  ],
  ObjectSkipped: ({ object, owner, release }) => [
    `the rollback of ${ownerKey(release)} left ${describeObject(object)} as it is: it belongs to release ${ownerKey(owner)}.`,
  ],
  ObjectsCommentedOut: ({ release, objects, revisions }) => [
    `revision(s) ${revisions.join(', ')} of ${ownerKey(release)} no longer list ${objects.map(describeObject).join(', ')}, which had to be kept. A rollback leaves them as they are.`,
  ],
  InvalidPolicy: ({ namespace, problems, refuse = true }) => [
    `policy of namespace ${namespace} ${refuse ? 'refused' : 'is partly ignored'}: ${problems.join('. ')}.`,
    `See what is set now: ${command('kubectl', 'describe', `namespace/${namespace}`)}`,
  ],
  GuardUnavailable: ({ cause, refuse }) => [
    `this write was ${refuse ? 'refused, since it may not pass unchecked' : 'not fully checked'}: ${cause}.`,
    'Check the guard: helm-guard doctor',
  ],
  InternalError: ({ refuse }) => [
    `this write was ${refuse ? 'refused, since it may not pass unchecked' : 'not fully checked'}: helm-guard met a fault in its own code.`,
    "Please report it, with the stack trace from helm-guard's log.",
  ],
  OperationTakenOver: ({ release, blocker }, now) => [
    `this ends the ${describeBlocker(blocker, now)}, which may still be running.`,
    `Its writes are refused after another operation begins. See: ${helmCommand(release, 'history')}`,
  ],
  UnreadableRecord: ({ release, revision, cause }) => [
    `revision ${revision} of ${ownerKey(release)} was not fully checked: ${cause}.`,
    `Inspect it: ${helmCommand(release, 'status', '--revision', String(revision))}`,
  ],
  RevisionStorm: ({ release, revision, interval }) => [
    `${ownerKey(release)} is at revision ${revision}, with a new one every ${formatDuration(Math.max(interval, 1000))}: something is upgrading it in a loop.`,
    `See: ${helmCommand(release, 'history', '--max', '10')}`,
  ],
  LeftoverKeys: ({ object, keys }) => [
    `${describeObject(object)} keeps keys that the chart lacks: ${keys.join(', ')}.`,
    `Remove those that no longer apply: ${kubectlCommand('edit', object)}`,
  ],
  ObjectAdopted: ({ object, release }) => [
    `${describeObject(object)} now belongs to release ${ownerKey(release)}.`,
  ],
  AdoptionPreview: ({ text }) => [text],
  ReleaseRecovered: ({ blocker, reason }, now) => [
    `the ${describeBlocker(blocker, now)}, was marked failed: ${reason}.`,
  ],
  ReleaseStuck: ({ release, blocker, reason, controller, why }, now) => [
    `the ${describeBlocker(blocker, now)}, is dead: ${reason}. Its record was left ${why}.`,
    controller
      ? `If ${controller} will not retry: ${bypassCommand(release, blocker.revision)}`
      : `To mark it failed: ${unlockCommand(release, blocker.revision)}`,
  ],
  RevisionSuperseded: ({ release, revision }) => [
    `revision ${revision} of ${ownerKey(release)} was marked superseded, which the upgrade after it failed to do.`,
  ],
  Probe: ({ mode }) => [`answered in mode ${mode}`],
};

/** Replaces control characters, so that a name cannot forge a line or drive a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, '?');
}

/** A finding's message, line by line. `aside` goes between the code and the text. */
export function linesOf(finding: Finding, now: number, aside = ''): string[] {
  const write = WRITERS[finding.code] as (finding: Finding, now: number) => string[];
  const [first, ...rest] = write(finding, now).map(printable);
  return [`[helm-guard:${finding.code}] ${aside}${first}`, ...rest];
}
