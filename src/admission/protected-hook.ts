import { findHook } from '../helm/contents.js';
import { hasNeverDeployed } from '../helm/record.js';
import { hookEventsOf } from '../lock/object-requests.js';
import { findProtection } from '../validators/protection.js';
import type { Context } from './context.js';
import { CLEAN, type Outcome } from './review.js';
import type { Search } from './senders.js';

/**
 * An uninstall deletes a pre-delete hook's previous run before it writes any record. That object may be one that
 * the release uses, such as a ServiceAccount, so protection has to stop the uninstall here already.
 */
export async function reviewProtectedHook(
  { review, request }: Search,
  { policies, records }: Context,
): Promise<Outcome> {
  const { namespace } = request.ref;
  if (!namespace || !hookEventsOf(request.metadata)?.includes('pre-delete')) return CLEAN;
  const policy = policies.cached(namespace);
  if (policy.protect === 'none' && !policy.protectRules.length) return CLEAN;
  for (const { id, head } of records.index.all().filter((history) => history.id.namespace === namespace)) {
    const protection = findProtection(policy, id.name, 'uninstall', review.user, Date.now());
    const contents =
      protection && head.status !== 'uninstalled' ? await records.contents(id, head) : undefined;
    if (!protection || !contents || !findHook(contents, request.ref)?.events.includes('pre-delete')) continue;
    if (hasNeverDeployed(records.history(id, head), head, contents.stamps)) continue;
    const finding = { code: 'ReleaseProtected', release: id, refused: 'uninstall', protection } as const;
    return { findings: [{ ...finding, hook: request.ref }], mode: policy.mode };
  }
  return CLEAN;
}
