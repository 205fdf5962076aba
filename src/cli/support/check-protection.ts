import type { Finding } from '../../findings/finding.js';
import { hasNeverDeployed, type Operation, type ReleaseId, type Revision } from '../../helm/record.js';
import { ignoring } from '../../kube/client.js';
import { findProtection, restrictionsOn } from '../../validators/protection.js';
import type { CliContext } from './context.js';
import { whoAmI } from './identity.js';

export type Protected = Extract<Finding, { code: 'ReleaseProtected' }> & { enforced: boolean };

/** Whether the release has records, and none of them has ever been deployed. The index must hold them. */
export async function isFailedInstall(
  id: ReleaseId,
  head: Revision | undefined,
  { records }: CliContext,
): Promise<boolean> {
  const stamps = (await records.contents(id, head))?.stamps;
  return !!head && !!stamps && hasNeverDeployed(records.history(id, head), head, stamps);
}

/** What the webhook would say of this operation. A caller who may not read the namespace learns it from Helm. */
export async function checkProtection(
  id: ReleaseId,
  operation: Operation,
  cluster: CliContext,
): Promise<Protected | undefined> {
  const { policies, records, kube, configurations } = cluster;
  const policy = await policies.live(id.namespace).catch(ignoring(403));
  if (!policy || policy.mode === 'off' || !restrictionsOn(policy, id.name, Date.now()).length)
    return undefined;
  const protection = findProtection(policy, id.name, operation, await whoAmI(kube), Date.now());
  if (!protection) return undefined;
  const head = records.cachedHead(id);
  if (
    operation === 'uninstall' &&
    (!head || head.status === 'uninstalled' || (await isFailedInstall(id, head, cluster)))
  )
    return undefined;
  const enforced = policy.mode === 'enforce' && configurations?.length !== 0;
  return { code: 'ReleaseProtected', release: id, refused: operation, protection, enforced };
}
