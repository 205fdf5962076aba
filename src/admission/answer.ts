import type { Context, Services } from './context.js';
import { failureOf, within } from './deadline.js';
import { refusalFromCache } from './from-cache.js';
import { CLEAN, type Outcome, type Review } from './review.js';

export type Reviewer = (review: Review, context: Context) => Outcome | Promise<Outcome>;

/** Runs a reviewer. If it fails or takes longer than `timeout`, its work is cancelled, and the caches or the outage policy answer. */
export async function answer(
  reviewer: Reviewer,
  review: Review,
  timeout: number,
  services: Services,
): Promise<Outcome> {
  if (review.incidental) return CLEAN;
  let controller: AbortController | undefined;
  const deadline = (): AbortSignal => (controller ??= new AbortController()).signal;
  try {
    const outcome = reviewer(review, { ...services, timeout, deadline });
    return outcome instanceof Promise
      ? await within(timeout, 'the API server is too slow', outcome)
      : outcome;
  } catch (error) {
    (controller ??= new AbortController()).abort(error);
    const { namespace } = review.ref;
    const { mode, onOutage } = services.policies.cached(namespace ?? '');
    const refuse = namespace !== undefined && onOutage === 'deny';
    const failure = failureOf(error, refuse, services);
    const known = await refusalFromCache(review, services).catch(services.reportFault);
    return known ?? { findings: [failure], mode, swallowed: true };
  }
}
