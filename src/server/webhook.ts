import type { Server } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { fastify, type FastifyError, type FastifyInstance, type FastifyReply } from 'fastify';
import { answer } from '../admission/answer.js';
import type { Services } from '../admission/context.js';
import { MalformedReview, parseReview, type Review } from '../admission/review.js';
import { REVIEWERS } from '../admission/route.js';
import type { Audit } from '../findings/finding.js';
import type { Authenticator } from './authenticator.js';
import { createLoadShedder, MAX_BODY } from './load-shedder.js';
import type { Metrics } from './metrics.js';
import { respond } from '../admission/respond.js';

/** The share of the API server's timeout after which we answer by the outage policy. */
const DEADLINE_SHARE = 0.8;

export interface WebhookServer {
  app: FastifyInstance<Server>;
  /** From now on each answer closes its connection, so that the API server moves to another replica. */
  drain: () => void;
  /** Stops listening, and waits for the reviews that are under way. */
  stop: () => Promise<void>;
}

/** A fail-closed path can leak during an outage, so it is accepted only for namespaces with on-outage=deny. */
async function failsClosed({ ref: { namespace } }: Review, { policies }: Services): Promise<boolean> {
  if (!namespace) return false;
  return (
    policies.cached(namespace).onOutage === 'deny' || (await policies.live(namespace)).onOutage === 'deny'
  );
}

export function createWebhook(
  context: Services,
  authenticator: Authenticator,
  audit: Audit,
  metrics: Metrics,
): WebhookServer {
  const app = fastify({
    // The certificate comes later, and is replaced while the server runs.
    https: { requestCert: true, rejectUnauthorized: false },
    bodyLimit: MAX_BODY,
    // The API server drops idle connections after 90 s. If we closed first, a review could be lost.
    keepAliveTimeout: 120_000,
    requestTimeout: 30_000,
    return503OnClosing: false,
  });
  let draining = false;

  // Fastify's own parser would refuse a `__proto__` key, which a user's ConfigMap may hold.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, body, done) => {
    try {
      done(null, JSON.parse(body.toString()));
    } catch {
      done(new MalformedReview('the body is not valid JSON'));
    }
  });
  app.setErrorHandler((error: FastifyError, _request, reply) =>
    reply
      .code(error instanceof MalformedReview ? 400 : (error.statusCode ?? 500))
      .send({ error: error.message }),
  );
  const turnAway = (reply: FastifyReply): FastifyReply => {
    metrics.reviews.inc({ webhook: 'any', decision: 'untrusted' });
    return reply.code(403).send({ error: 'only an API server may send reviews' });
  };
  const shedder = createLoadShedder(metrics);
  // A review can claim to be any user's, so a stranger's is turned away before its body is read.
  app.addHook('onRequest', (request, reply, done) => {
    const proceed = (trusted: boolean): void => {
      if (!trusted) void turnAway(reply);
      else if (shedder.admit(request, reply)) done();
    };
    const trusted = authenticator.isApiServer(
      request.url.split('?', 1)[0] ?? '',
      request.socket as TLSSocket,
    );
    if (typeof trusted === 'boolean') proceed(trusted);
    else void trusted.then(proceed);
  });

  for (const [webhook, reviewer] of Object.entries(REVIEWERS)) {
    const latency = metrics.latency.labels(webhook);
    const [allowed, refused] = [
      metrics.reviews.labels(webhook, 'allowed'),
      metrics.reviews.labels(webhook, 'refused'),
    ];
    app.post<{ Querystring: { timeout?: string } }>(`/${webhook}/:secret`, async (request, reply) => {
      const started = performance.now();
      const review = parseReview(request.body);
      if (webhook.endsWith('-strict') && !(await failsClosed(review, context))) return turnAway(reply);
      const seconds = Math.min(Number.parseInt(request.query.timeout ?? '') || 10, 30);
      const outcome = await answer(reviewer, review, seconds * 1000 * DEADLINE_SHARE, context);
      const response = respond(review.uid, outcome, Date.now());

      const { mode } = outcome;
      for (const finding of mode === 'off' ? [] : outcome.findings) {
        const subject = {
          ...review.ref,
          uid: review.operation === 'CREATE' ? undefined : review.object.metadata.uid,
        };
        audit(finding, { mode, subject, user: review.user.username, dryRun: review.dryRun });
        if (finding.code === 'ObjectAdopted' && response.patch && !review.dryRun)
          metrics.adoptions.inc({ via: 'write' });
      }
      (response.allowed ? allowed : refused).inc();
      latency.observe((performance.now() - started) / 1000);
      if (draining) reply.header('connection', 'close');
      return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    });
  }
  const stop = async (): Promise<void> => {
    // API servers keep spare connections that have never sent a request, and `close` would wait for those.
    void app.close();
    do await sleep(20);
    while (shedder.busy());
  };
  return { app, drain: () => (draining = true), stop };
}
