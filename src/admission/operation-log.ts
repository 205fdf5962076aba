import { milestonesOf } from '../helm/milestones.js';
import type { KubeObject } from '../helm/object.js';
import { attemptOf, encodedIn, NO_STAMPS, peekStamps } from '../helm/payload.js';
import type { ReleaseId } from '../helm/record.js';
import { callerOf } from '../lock/caller.js';
import type { Services } from './context.js';
import { isUnlockByCommand, type Review } from './review.js';

function versionOf(
  { driver }: ReleaseId,
  record: KubeObject | undefined,
): Parameters<typeof milestonesOf>[0] {
  const status = record?.metadata.labels?.status ?? '';
  // Only an uninstall's stamp is compared, so other records need not be opened.
  return (
    record && {
      status,
      stamps: status === 'uninstalling' ? peekStamps(encodedIn(driver, record)) : undefined,
    }
  );
}

/** Logs the operations that an admitted write starts or ends. No review waits for this. */
export async function logMilestones(
  review: Review,
  id: ReleaseId,
  revision: number,
  { records, logOperation }: Services,
): Promise<void> {
  const { object, old, operation } = review;
  const [before, after] = operation === 'DELETE' ? [object, undefined] : [old, object];
  const milestones = milestonesOf(versionOf(id, before), versionOf(id, after));
  if (!milestones.length) return;
  const { chart, chartVersion } = (await records.summaryOf(id, object).catch(() => undefined)) ?? {};
  const attempt = attemptOf(
    object.metadata.labels?.status ?? '',
    peekStamps(encodedIn(id.driver, object)) ?? NO_STAMPS,
  );
  for (const milestone of milestones)
    logOperation({
      ...milestone,
      ...(isUnlockByCommand(review) && { outcome: 'unlocked' }),
      release: id,
      revision,
      attempt,
      chart,
      chartVersion,
      caller: callerOf(review.user),
    });
}
