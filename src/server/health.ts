import { fastify, type FastifyInstance } from 'fastify';
import type { Metrics } from './metrics.js';

/** The plain HTTP endpoints. `obstacles` says what keeps this replica from answering reviews well. */
export function createHealth(obstacles: () => string[], metrics: Metrics): FastifyInstance {
  const app = fastify({ forceCloseConnections: true });
  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const found = obstacles();
    return reply.code(found.length ? 503 : 200).send(`${found.join('\n') || 'ok'}\n`);
  });
  app.get('/metrics', async (_request, reply) =>
    reply.type(metrics.registry.contentType).send(await metrics.registry.metrics()),
  );
  return app;
}
