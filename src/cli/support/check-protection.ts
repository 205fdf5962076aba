import type { Finding } from '../../findings/finding.js';
import type { Operation, ReleaseId } from '../../helm/record.js';
import { hasNeverDeployed } from '../../cluster/never-deployed.js';
import { ignoring } from '../../kube/client.js';
import { findProtection, restrictionsOn } from '../../validators/protection.js';
import type { CliContext } from './context.js';
import { whoAmI } from './identity.js';

export type Protected = Extract<Finding, { code: 'ReleaseProtected' }> & { enforced: boolean };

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
    (!head || head.status === 'uninstalled' || (await hasNeverDeployed(records, id, head)))
  )
    return undefined;
  const enforced = policy.mode === 'enforce' && configurations?.length !== 0;
  return { code: 'ReleaseProtected', release: id, refused: operation, protection, enforced };
}
