import type { Finding } from '../findings/finding.js';
import type { Summary } from '../helm/contents.js';
import { managingControllerOf } from '../helm/managing-controller.js';
import { installedRevision, type Operation, type ReleaseId } from '../helm/record.js';
import { isServiceAccount } from '../lock/caller.js';
import type { Policy } from '../policy/policy.js';
import { restrictionsOn } from '../validators/protection.js';
import type { Context } from './context.js';
import type { Review } from './review.js';

/** Warns a person who changes a controller's release, unless the namespace's policy has spoken for that release. */
export async function findManagedElsewhere(
  { user, object }: Review,
  id: ReleaseId,
  { operation, contents }: { operation: Operation; contents: Summary | undefined },
  policy: Policy,
  { records }: Context,
): Promise<Finding[]> {
  if (operation === 'install' || isServiceAccount(user) || restrictionsOn(policy, id.name, Date.now()).length)
    return [];
  // Flux labels what it renders. So an upgrade with its labels is its own, and the installed revision shows the rest.
  if (operation === 'upgrade' && contents?.fluxLabelled) return [];
  const installed = operation === 'upgrade' && installedRevision(records.history(id, records.cachedHead(id)));
  const shown = installed ? await records.summary(id, installed).catch(() => undefined) : contents;
  const controller = managingControllerOf(id.name, object.metadata.labels ?? {}, shown);
  return controller ? [{ code: 'ManagedElsewhere', release: id, controller }] : [];
}
