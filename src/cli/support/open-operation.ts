import { bypassCommand } from '../../findings/commands.js';
import { describeBlocker } from '../../findings/messages.js';
import { ownerKey } from '../../helm/ownership.js';
import { operationOf, type ReleaseId, type Revision } from '../../helm/record.js';
import type { ManagingController } from '../../helm/managing-controller.js';
import { ignoring } from '../../kube/client.js';
import type { CliContext } from './context.js';
import { situationOf } from '../../cluster/situation.js';
import { failureDescription } from '../../liveness/verdict.js';
import { runThatUnlocked, unknownHolder } from '../../lock/reconcile.js';
import { blockerOf, holderOf, NO_LOCK, type Run, type Verdict } from '../../lock/state.js';

export interface OpenOperation {
  id: ReleaseId;
  head: Revision;
  holder: Run;
  verdict: Verdict;
  controller?: ManagingController;
}

/** The operation that a head shows to be open, judged as the webhook would with what the caller may read. */
export async function openOperation(
  id: ReleaseId,
  head: Revision,
  cluster: CliContext,
): Promise<OpenOperation | undefined> {
  const { records, leases, policies, liveness, home } = cluster;
  // Helm believes the payload, whatever someone has done to the label.
  const status = (await records.contents(id, head))?.status ?? head.status;
  const operation = operationOf(status);
  if (!operation) return undefined;
  const [stored, policy] = await Promise.all([
    home ? leases.read(id).catch(ignoring(403)) : undefined,
    policies.live(id.namespace).catch(ignoring(403)),
  ]);
  const judged = { ...head, status };
  const { lock } = await situationOf(records, stored ?? { id, lock: NO_LOCK }, judged, Date.now());
  const current = holderOf(lock);
  // A lock that was released still says whose the record is.
  const holder =
    current?.revision === head.revision
      ? current
      : (runThatUnlocked(lock, judged) ?? unknownHolder(judged, operation));
  const { staleAfter } = policy ?? policies.cached(id.namespace);
  const { verdict } = await liveness.check(id, holder, judged, staleAfter, true);
  return { id, head, holder, verdict, controller: await liveness.managingController(id, holder, head) };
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
  result: 'free' | 'unlocked' | 'released' | 'alive';
  message: string;
}

/** Fails an open head. The webhook, if it is there, sees an explicit takeover and fences the holder. */
export async function endOperation(
  open: OpenOperation,
  reason: string,
  { records, suggest }: CliContext,
): Promise<Unlocking> {
  const { id, head, holder, controller } = open;
  if (controller) {
    await records.requestUnlock(id, head.revision);
    return {
      result: 'released',
      message: `The lock of ${ownerKey(id)} is released. Its record is left to ${controller}, which manages it. If ${controller} will not retry: ${suggest(bypassCommand(id, head.revision))}`,
    };
  }
  if (!(await records.setStatus(id, head, 'failed', failureDescription(holder, reason)))) {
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
