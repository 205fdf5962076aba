import { bypassCommand } from '../../findings/commands.js';
import { describeBlocker } from '../../findings/messages.js';
import { ownerKey } from '../../helm/ownership.js';
import { operationOf, UNLOCK_ANNOTATION, type ReleaseId, type Revision } from '../../helm/record.js';
import type { ManagingController } from '../../helm/managing-controller.js';
import { ignoring } from '../../kube/client.js';
import type { CliContext } from './context.js';
import type { LivenessCheck } from '../../cluster/liveness-checker.js';
import { readLockEvents } from '../../cluster/lock-events.js';
import { situationOf } from '../../cluster/situation.js';
import { failureDescription, forcedBy } from '../../liveness/verdict.js';
import { callerOf, describeCaller } from '../../lock/caller.js';
import { runThatUnlocked, unknownHolder } from '../../lock/reconcile.js';
import { blockerOf, holderOf, NO_LOCK, type Lock, type Run } from '../../lock/state.js';
import type { Policy } from '../../policy/policy.js';
import { whoAmI } from './identity.js';

export interface OpenOperation extends LivenessCheck {
  id: ReleaseId;
  head: Revision;
  holder: Run;
  policy: Policy;
  controller?: ManagingController;
}

/** A release's stored lock. A caller who may not read it gets the copy in the release's own namespace. */
async function readLock(id: ReleaseId, { leases, kube, home, configurations }: CliContext): Promise<Lock> {
  if (configurations?.length === 0) return NO_LOCK;
  const stored = home ? await leases.read(id).catch(ignoring(403)) : undefined;
  return (
    stored?.lock ?? (await readLockEvents(kube, id.namespace, id).catch(ignoring(403)))?.[0]?.lock ?? NO_LOCK
  );
}

/** The policy of a namespace. A caller who may not read it gets the defaults. */
async function policyOf(namespace: string, { policies }: CliContext): Promise<Policy> {
  return (await policies.of(namespace).catch(ignoring(403))) ?? policies.cached(namespace);
}

/** The operation that a head shows to be open, judged as the webhook would with what the caller may read. */
export async function openOperation(
  id: ReleaseId,
  head: Revision,
  cluster: CliContext,
): Promise<OpenOperation | undefined> {
  const { records, liveness } = cluster;
  // Helm believes the payload, whatever someone has done to the label.
  const status = (await records.contents(id, head))?.status ?? head.status;
  const operation = operationOf(status);
  if (!operation) return undefined;
  const [stored, policy] = await Promise.all([readLock(id, cluster), policyOf(id.namespace, cluster)]);
  const judged = { ...head, status };
  const { lock } = await situationOf(records, { id, lock: stored }, judged, Date.now());
  const current = holderOf(lock);
  // A lock that was released still says whose the record is.
  const holder =
    current?.revision === head.revision
      ? current
      : (runThatUnlocked(lock, judged) ?? unknownHolder(judged, operation));
  const check = await liveness.check(id, holder, judged, policy.staleAfter, {
    sample: true,
    unlockedBy: lock.unlock?.by,
  });
  return {
    ...check,
    id,
    head,
    holder,
    policy,
    controller: await liveness.managingController(id, holder, head),
  };
}

/** The histories of one release that the index holds: one, unless it was installed with both drivers. */
export function headsOf(
  name: string,
  { records, namespace }: CliContext,
): { id: ReleaseId; head: Revision }[] {
  return records.index.named(name).filter(({ id }) => id.namespace === namespace);
}

export async function openOperationsOf(name: string, cluster: CliContext): Promise<OpenOperation[]> {
  const found = await Promise.all(
    headsOf(name, cluster).map(({ id, head }) => openOperation(id, head, cluster)),
  );
  return found.filter((open) => open !== undefined);
}

export function describeOperation({ holder, verdict }: OpenOperation): string {
  return `the ${describeBlocker(blockerOf(holder), Date.now())}; ${verdict.reason}`;
}

export interface Unlocking {
  result: 'free' | 'lifted' | 'unlocked' | 'released' | 'alive';
  message: string;
}

/** Ends an operation on the caller's word, and names the caller in `helm history`. */
export async function unlockOperation(open: OpenOperation, cluster: CliContext): Promise<Unlocking> {
  const asked = forcedBy(describeCaller(callerOf(await whoAmI(cluster.kube)))).reason;
  const { dead, cause, reason } = open.verdict;
  return endOperation(open, dead && cause !== 'forced' ? `${reason}, and ${asked}` : asked, cluster);
}

/** Fails an open head. The webhook, if it is there, sees an explicit takeover and fences the holder. */
export async function endOperation(
  open: OpenOperation,
  reason: string,
  { records, suggest }: CliContext,
): Promise<Unlocking> {
  const { id, head, holder, controller } = open;
  if (controller) {
    await records.annotate(id, { revision: head.revision }, { [UNLOCK_ANNOTATION]: 'true' });
    return {
      result: 'released',
      message: `The lock of ${ownerKey(id)} is released. Its record is left to ${controller}, which manages it. If ${controller} will not retry: ${suggest(bypassCommand(id, head.revision))}`,
    };
  }
  const description = failureDescription(holder, reason);
  // A heartbeat changes the record without changing what was judged.
  const current = head.sendsHeartbeat ? await records.revision(id, head.revision) : head;
  const same = current?.uid === head.uid && current.status === head.status;
  if (!same || !(await records.setStatus(id, current, 'failed', description))) {
    return {
      result: 'alive',
      message: `Revision ${head.revision} of ${ownerKey(id)} changed meanwhile, so it was left. Try again.`,
    };
  }
  return {
    result: 'unlocked',
    message: `Revision ${head.revision} of ${ownerKey(id)} is now failed: ${reason}.`,
  };
}
