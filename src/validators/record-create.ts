import { operationOf } from '../helm/record.js';
import { lateCleanup } from './late-writer.js';
import { begin, busy, openHolder } from './one-operation.js';
import type { RecordCreate, Ruling, Situation } from './record-write.js';

export function judgeCreate(write: RecordCreate, situation: Situation): Ruling {
  const operation = operationOf(write.status);
  if (!operation) return {};
  if (write.revision > (situation.head?.revision ?? 0)) {
    return lateCleanup(write, situation) ?? begin(write, operation, situation);
  }
  // At or below the head: a restore, which may come in any order, or a loser that the name will stop.
  const holder = openHolder(situation);
  const restoring = holder?.caller?.id === write.caller.id && write.revision < holder.revision;
  return holder && !restoring ? busy(write, operation, holder, situation) : {};
}
