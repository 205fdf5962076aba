import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Peers } from '../kube/peers.js';
import type { Settings } from '../policy/settings.js';
import type { Metrics } from './metrics.js';

/** An update carries two copies of an object, and the API server accepts 3 MiB for one. */
export const MAX_BODY = 7 * 2 ** 20;
/** Each review that is under way counts as its body plus this much. */
const REVIEW_OVERHEAD = 32 * 1024;
const MAX_BYTES_IN_FLIGHT = 64 * 2 ** 20;

export interface LoadShedder {
  admit: (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;
  /** Whether any review is under way. */
  busy: () => boolean;
}

/**
 * Turns a request away before its body is read. An error makes the API server apply the webhook's failure
 * policy, which is the outage policy.
 */
export function createLoadShedder(peers: Peers, settings: () => Settings, metrics: Metrics): LoadShedder {
  let inFlight = 0;
  const admit: LoadShedder['admit'] = async (request, reply) => {
    const turnAway = (code: number, decision: string, error: string): FastifyReply => {
      metrics.reviews.inc({ webhook: 'any', decision });
      return reply.code(code).send({ error });
    };
    // API servers do not authenticate to webhooks, and a review can claim to be any user's.
    const namespaces = await peers.namespacesOf(request.socket.remoteAddress ?? '');
    const stranger = namespaces.find((namespace) => !settings().trustedNamespaces.includes(namespace));
    if (stranger) return turnAway(403, 'untrusted', `pods of namespace ${stranger} may not send reviews`);

    const cost = REVIEW_OVERHEAD + Math.min(Number(request.headers['content-length'] ?? MAX_BODY), MAX_BODY);
    if (request.socket.destroyed || inFlight + cost > MAX_BYTES_IN_FLIGHT)
      return turnAway(503, 'shed', 'helm-guard is overloaded');
    inFlight += cost;
    reply.raw.once('close', () => (inFlight -= cost));
    return undefined;
  };
  return { admit, busy: () => inFlight > 0 };
}
