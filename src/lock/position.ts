import { operationOf } from '../helm/record.js';
import { acquire, takenOver } from './begin.js';
import { busy, refuseAsBusy, refuseAsStale, type Action, type Decision, type Step } from './decision.js';
import { isStale } from './events.js';
import { suspend, unknownHolder } from './reconcile.js';
import { keyOfWrite, noteRefused, timesRefused } from './refused-once.js';
import {
  unfinishedInstallStart,
  holderOf,
  isActive,
  isHolder,
  remember,
  runsOf,
  type Lock,
} from './state.js';
import { FENCE_TIME } from './timers.js';

// The transitions for a stranger's write to an existing record.

/** Once its record is deleted, only the lock can show that a release's objects come from an install that failed. */
function rememberFailedInstall({ write, lock, history, now }: Step): Lock | undefined {
  const { verb, status, stamps, old } = write;
  // A first revision that is failed and has no `deleted` stamp has never been deployed.
  const neverDeployed =
    history.head?.revision === 1 && status === 'failed' && stamps.lastDeployed && !stamps.deleted;
  if (verb !== 'delete' || !neverDeployed || unfinishedInstallStart(lock)) return undefined;
  return remember(lock, { ...unknownHolder(old, 'install'), state: 'suspended', until: now + FENCE_TIME });
}

/** Whoever may write a release's records may end its operation, by closing or deleting the open head. */
export const takeOver: Action = (step) => {
  const { write, lock, history, now, verdict } = step;
  const holder = holderOf(lock);
  const closes = write.verb === 'delete' || !operationOf(write.status);
  if (holder?.state !== 'holding' || holder.revision !== write.revision || !closes)
    return { outcome: 'allow', lock: rememberFailedInstall(step) };
  if (!verdict) return { outcome: 'needs-verdict', holder };
  return {
    outcome: 'allow',
    lock: suspend(lock, holder, now, history.head, verdict),
    finding: takenOver(step, holder),
  };
};

/**
 * With a small --history-max, Helm prunes even a running operation's record before it asks for the lock. A
 * controller that deletes a stuck record looks the same, so another caller's delete is refused once.
 */
export const prune: Action = (step) => {
  const { write, lock, verdict } = step;
  const [holder, key] = [holderOf(lock), keyOfWrite(write)];
  // `takeOver` asks for a verdict exactly when the delete would end the holder's operation.
  if (!verdict || verdict.dead || !holder?.caller) return takeOver(step);
  // The holder repeats an uninstall whose first run is forgotten once its last delete is admitted. The API server
  // asks again if the record changes meanwhile, and a refusal would then leave both uninstalls unfinished.
  if (holder.from === 'uninstalling') return takeOver(step);
  if (holder.caller.id === write.caller.id || timesRefused(holder, key)) return takeOver(step);
  return {
    outcome: 'refuse',
    lock: noteRefused(lock, [holder], key),
    finding: { ...busy(step, holder), once: true },
  };
};

function belowHead(step: Step): Decision {
  const { write, lock, history } = step;
  const closes =
    write.status === 'superseded' || (write.status === 'failed' && operationOf(write.old.status));
  // A failing upgrade puts the earlier revision back, which a late run under its credential may have superseded.
  const restores =
    write.status === 'deployed' &&
    runsOf(lock, write.caller.id).some(isHolder) &&
    runsOf(lock, write.caller.id).some((run) => !isActive(run)) &&
    (history.deployed?.revision ?? write.revision) === write.revision;
  return closes || restores ? { outcome: 'allow' } : refuseAsStale(step);
}

/** A stranger may rewrite a record as it is, and close one. It may not put an old status over a newer one. */
export const byPosition: Action = (step) => {
  const { write, lock, history } = step;
  if (isStale(write)) return refuseAsStale(step);
  if (write.status === write.old.status) return { outcome: 'allow' };
  if (operationOf(write.status)) return refuseAsStale(step);
  if (write.revision < (history.head?.revision ?? 0)) return belowHead(step);
  const holder = holderOf(lock);
  if (holder?.state === 'holding')
    return write.status === 'superseded' ? refuseAsBusy(step, holder) : takeOver(step);
  // Making the head deployed changes the release, so it needs the lock like any operation.
  return write.status === 'deployed' ? acquire(step) : { outcome: 'allow' };
};
