import type { ReleaseId, Revision } from '../helm/record.js';
import type { Records } from './records.js';

/** Whether a release's records show that nothing up to `latest` was ever deployed. Protection lets such a release go. */
export async function hasNeverDeployed(
  records: Records,
  id: ReleaseId,
  latest: Revision | undefined,
): Promise<boolean> {
  const history = records.history(id, latest);
  const revisions: Revision[] = [];
  for (let number = latest?.revision ?? 0; number >= 1; number--) {
    const revision = history.revision(number);
    // A revision that has been pruned may have been deployed.
    if (!revision || !/^(failed|pending-install|pending-upgrade)$/.test(revision.status)) return false;
    revisions.push(revision);
  }
  // A deployed revision whose uninstall was interrupted is `failed` too. Only its stamp shows that.
  for (const revision of revisions)
    if ((await records.contents(id, revision))?.stamps.deleted !== '') return false;
  return revisions.length > 0;
}
