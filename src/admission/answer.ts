import type { Finding } from '../findings/finding.js';
import { Unavailable } from '../kube/client.js';
import type { Context, Services } from './context.js';
import { CLEAN, type Outcome, type Review } from './review.js';

export type Reviewer = (review: Review, context: Context) => Outcome | Promise<Outcome>;

/** Tells an outage from a fault in our own code, which is reported with its stack. */
export function failureOf(error: unknown, refuse: boolean, { reportFault }: Services): Finding {
  if (error instanceof Unavailable) return { code: 'GuardUnavailable', cause: error.message, refuse };
  reportFault(error);
  return { code: 'InternalError', refuse };
}

/** Gives up waiting for `work` after a time. Stopping the work itself is up to the caller. */
export function within<T>(timeout: number, message: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Unavailable(message)), timeout);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Runs a reviewer. If it fails or takes longer than `timeout`, the outage policy answers and its work is cancelled. */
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
    return { findings: [failureOf(error, refuse, services)], mode, swallowed: true };
  }
}
