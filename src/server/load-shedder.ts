import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Metrics } from './metrics.js';

/** An update carries two copies of an object, and the API server accepts 3 MiB for one. */
export const MAX_BODY = 7 * 2 ** 20;
/** Each review that is under way counts as its body plus this much. */
const REVIEW_OVERHEAD = 32 * 1024;
const MAX_BYTES_IN_FLIGHT = 64 * 2 ** 20;

export interface LoadShedder {
  /** Gives false if it has answered the request. */
  admit: (request: FastifyRequest, reply: FastifyReply) => boolean;
  /** Whether any review is under way. */
  busy: () => boolean;
}

/**
 * Turns a request away before its body is read. An error makes the API server apply the webhook's failure
 * policy, which is the outage policy.
 */
export function createLoadShedder(metrics: Metrics): LoadShedder {
  let inFlight = 0;
  const admit: LoadShedder['admit'] = (request, reply) => {
    const cost = REVIEW_OVERHEAD + Math.min(Number(request.headers['content-length'] ?? MAX_BODY), MAX_BODY);
    if (request.socket.destroyed || inFlight + cost > MAX_BYTES_IN_FLIGHT) {
      metrics.reviews.inc({ webhook: 'any', decision: 'shed' });
      void reply.code(503).send({ error: 'helm-guard is overloaded' });
      return false;
    }
    inFlight += cost;
    reply.raw.once('close', () => (inFlight -= cost));
    return true;
  };
  return { admit, busy: () => inFlight > 0 };
}
