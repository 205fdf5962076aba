import { situationOf } from '../cluster/situation.js';
import { encodedIn, peekStamps } from '../helm/payload.js';
import { callerOf } from '../lock/caller.js';
import { hookEventsOf } from '../lock/object-requests.js';
import { decide } from '../lock/transitions.js';
import { judgeObjectRequest } from '../validators/object-request.js';
import type { Services } from './context.js';
import { writeOf } from './record.js';
import { isFromKubectl, recordIn, type Outcome, type Review } from './review.js';
import { findSenders, searchFor } from './senders.js';

// A review that the API server is too slow for normally passes. A refusal that the caches already show stands.

async function judgeObject(review: Review, services: Services): Promise<Outcome | undefined> {
  const { leases, records, policies } = services;
  const search = searchFor(review, callerOf(review.user).id, records.cachedOnly);
  const senders = await findSenders(leases.cachedInvolving(search.callerId), 'cached', search);
  const decision = judgeObjectRequest(search.request, senders);
  if (decision.outcome !== 'refuse') return undefined;
  const { mode } = policies.cached(decision.senders[0].id.namespace);
  return { findings: [decision.finding], mode, swallowed: true };
}

/** The refusal of a delete or a hook that needs no request to the API server, if there is one. */
export async function refusalFromCache(review: Review, services: Services): Promise<Outcome | undefined> {
  const { leases, records, policies } = services;
  const record = recordIn(review);
  const isCreateOfHook = review.operation === 'CREATE' && hookEventsOf(review.object.metadata);
  if (review.dryRun || isFromKubectl(review) || (review.operation !== 'DELETE' && !isCreateOfHook))
    return undefined;
  if (!record) return judgeObject(review, services);
  const { id, revision } = record;
  const stamps = peekStamps(encodedIn(id.driver, review.object));
  const situation = await situationOf(
    records.cachedOnly,
    leases.cached(id),
    records.cachedHead(id),
    Date.now(),
  );
  const decision = decide(writeOf(review, id, revision, { verb: 'delete', stamps }), situation);
  return decision.outcome === 'refuse'
    ? { findings: [decision.finding], mode: policies.cached(id.namespace).mode }
    : undefined;
}
