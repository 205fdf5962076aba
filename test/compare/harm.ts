import type { Limit } from './limits.js';
import { headOf, type StoredRecord } from './state.js';
import type { Outcome } from './world.js';
import { isStored, startsJob, type Answered } from './write.js';

export function changes({ name }: Answered, { before, after }: Outcome): boolean {
  return before.summaries.get(name) !== after.summaries.get(name);
}

/** The harm that a refused operation did with this write. Deleting a hook that has ended harms nobody. */
export function harmOfRefused(write: Answered, outcome: Outcome): string | undefined {
  if (startsJob(write)) return 'ran a hook';
  return isStored(write) && write.target !== 'hook' && changes(write, outcome)
    ? `changed its release's ${write.target}`
    : undefined;
}

/**
 * The harm that an overtaken run did with this write. `removed` names what successful commands deleted, and
 * `ownRevision` is the late run's record, if that still exists.
 */
export function harmOfLate(
  write: Answered,
  outcome: Outcome,
  removed: Set<string>,
  ownRevision?: number,
): string | undefined {
  if (startsJob(write)) return 'ran a hook';
  if (!isStored(write) || write.target === 'hook' || !changes(write, outcome)) return undefined;
  if (write.target === 'record') return 'changed a record';
  const { before, run } = outcome;
  if (removed.has(write.name) && !before.summaries.has(write.name)) return 'brought back a removed object';
  const head = headOf(before, run.command.release);
  if (!head?.objects.includes(write.name)) return undefined;
  const leaving = head.status === 'uninstalling' || head.status === 'uninstalled';
  // An uninstall wants its objects gone, and a head that the late run wrote is no successor's.
  if (leaving ? write.method === 'DELETE' : head.revision === ownRevision) return undefined;
  return `${write.method === 'DELETE' ? 'deleted' : 'changed'} an object of its successor`;
}

/**
 * The limit that excuses a harmful late write, when a successor with the same credential has not finished.
 * `successor` is that run's record as it last wrote it.
 */
export function limitOf(
  write: Answered,
  { after }: Outcome,
  successor: StoredRecord,
  ownRecordGone: boolean,
): Limit | undefined {
  const uninstalls = successor.status === 'uninstalling';
  if (write.target === 'record') {
    const ends = write.method === 'DELETE' || write.status === 'uninstalled';
    // A failing upgrade or rollback writes the revision before its own back as deployed.
    const putsBack = !uninstalls && write.status === 'deployed' && write.revision! < successor.revision;
    const same = write.status === 'superseded' || putsBack || (uninstalls && ends);
    return same ? 'sameRequest' : undefined;
  }
  if (write.target === 'hook') {
    const operation = uninstalls ? 'delete' : successor.status.replace('pending-', '');
    if (successor.hooks.includes(write.name) && write.name.endsWith(operation)) return 'sameRequest';
  } else if (write.method === 'DELETE') {
    if (uninstalls === successor.objects.includes(write.name)) return 'sameRequest';
  } else if (!uninstalls && after.summaries.get(write.name)?.split('+')[0] === successor.value) {
    return 'sameRequest';
  }
  return ownRecordGone ? 'recordGone' : undefined;
}
