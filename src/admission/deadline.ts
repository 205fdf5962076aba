import type { Finding } from '../findings/finding.js';
import { Unavailable } from '../kube/client.js';
import type { Services } from './context.js';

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
