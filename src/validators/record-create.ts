import { operationOf } from '../helm/record.js';
import { lateCleanup, superseded } from './late-writer.js';
import { begin, busy, openHolder } from './one-operation.js';
import type { RecordCreate, Ruling, Situation } from './record-write.js';

export function judgeCreate(write: RecordCreate, situation: Situation): Ruling {
  const operation = operationOf(write.status);
  if (!operation) return {};
  if (write.revision > (situation.head?.revision ?? 0)) {
    // `install --replace` read the head as failed, but its recovered holder has since finished.
    if (operation === 'install' && situation.head?.status === 'deployed')
      return { finding: superseded(write.release, { operation, revision: write.revision }, situation.lock) };
    return lateCleanup(write, situation) ?? begin(write, operation, situation);
  }
  // At or below the head: a restore, which may come in any order, or a loser that the name will stop.
  const holder = openHolder(situation);
  // A backup's earlier revision is never stamped later than its head, but a racing install's is.
  const later = Date.parse(write.stamps.lastDeployed) > Date.parse(holder?.attempt ?? '');
  const restoring = holder?.caller?.id === write.caller.id && write.revision < holder.revision && !later;
  return holder && !restoring ? busy(write, operation, holder, situation) : {};
}
