import type { Finding } from '../findings/finding.js';
import type { KubeObject } from '../helm/object.js';
import { LIFT_FENCES_ANNOTATION, operationOf, type ReleaseId, type Revision } from '../helm/record.js';
import { callerOf, describeCaller } from '../lock/caller.js';
import { isFenced, liftFences } from '../lock/fences.js';
import { blockerOf } from '../lock/state.js';
import type { Context } from './context.js';
import { isUnlockByCommand, type Review } from './review.js';

// What a person asks of helm-guard by writing to a record. Only the review shows who asked.

async function noteUnlock(
  review: Review,
  id: ReleaseId,
  record: Revision,
  { leases }: Context,
): Promise<void> {
  const unlock = { record: record.uid, by: describeCaller(callerOf(review.user)), at: Date.now() };
  await leases.amend(id, (lock) => ({ ...lock, unlock }));
}

async function lift(id: ReleaseId, { leases }: Context): Promise<Finding> {
  const fenced = (await leases.read(id)).lock.runs.filter(isFenced);
  if (fenced.length) await leases.amend(id, liftFences);
  return { code: 'FencesLifted', release: id, runs: fenced.map(blockerOf) };
}

function liftRequestIn({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[LIFT_FENCES_ANNOTATION];
}

/** Serves the annotations that an update adds, and reports an unlock. */
export async function serveRequests(
  review: Review,
  id: ReleaseId,
  record: Revision,
  old: Revision,
  context: Context,
): Promise<Finding[]> {
  if (review.dryRun || !review.old) return [];
  const findings: Finding[] = [];
  const asks = record.unlock && !old.unlock;
  if (asks) await noteUnlock(review, id, record, context);
  if ((asks && operationOf(old.status)) || isUnlockByCommand(review))
    findings.push({ code: 'ReleaseUnlocked', release: id, revision: record.revision });
  const request = liftRequestIn(review.object);
  if (request && request !== liftRequestIn(review.old)) findings.push(await lift(id, context));
  return findings;
}
