import { operationOf } from '../helm/record.js';
import { displace, SHORT_FENCE_TTL, withoutFence } from '../lock/state.js';
import { noteStopped } from '../lock/refusal.js';
import { repeat, superseded } from './late-writer.js';
import { openHolder } from './one-operation.js';
import { takeOver } from './record-update.js';
import type { RecordDelete, Ruling, Situation } from './record-write.js';

/** Refuses the purge of an uninstall that was refused or overtaken. Helm stops at the first refusal. */
function latePurge({ release, caller, status }: RecordDelete, { lock, now }: Situation): Ruling | undefined {
  // A stopped uninstall never reaches its purge, so later deletes are another command pruning history.
  const refusal = lock.refusals.find((r) => r.of === 'uninstall' && r.callerId === caller.id && !r.stopped);
  if (refusal) return { lock: noteStopped(lock, caller.id, now), finding: repeat(release, refusal, lock) };
  const fence = lock.fences.find(
    (f) => f.operation === 'uninstall' && f.superseded && f.caller?.id === caller.id,
  );
  // Under a shared identity this could be pruning, which never takes the deployed revision.
  if (!fence || (fence.shared && status !== 'deployed' && !operationOf(status))) return undefined;
  return { lock: withoutFence(lock, fence), finding: superseded(release, fence, lock) };
}

export function judgeDelete(write: RecordDelete, situation: Situation): Ruling {
  const { lock, now } = situation;
  const holder = openHolder(situation);
  const uninstalls = lock.holder?.operation === 'uninstall';
  if (uninstalls && lock.holder?.caller?.id === write.caller.id && !write.byHand) return {};
  const late = write.byHand ? undefined : latePurge(write, situation);
  if (late) return late;
  if (holder?.revision !== write.revision) return {};
  if (!uninstalls || write.byHand) return takeOver(write.release, holder, situation, true);
  // The first of two uninstalls finishes the purge, and the second may still be deleting objects.
  const finished = lock.fences.find((fence) => fence.caller?.id === write.caller.id);
  if (!holder.caller) return {};
  return { lock: displace(finished ? withoutFence(lock, finished) : lock, now + SHORT_FENCE_TTL) };
}
