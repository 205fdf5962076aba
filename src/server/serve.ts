import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { validity } from '../certs/authority.js';
import { Certificates } from '../certs/renewal.js';
import { Kube, messageOf, Unavailable } from '../kube/client.js';
import { Connection, type ClusterChoice } from '../kube/connection.js';
import { Events } from '../cluster/events.js';
import type { Services } from '../admission/context.js';
import { TlsStore } from '../certs/tls-store.js';
import { readWebhookConfigurations } from '../cluster/configurations.js';
import { LockPublisher } from '../controllers/lock-publisher.js';
import { WebhookConfigurations } from '../controllers/webhook-configurations.js';
import { assemble } from './assemble.js';
import { auditTo } from './audit.js';
import { Authenticator } from './authenticator.js';
import { Caches } from './caches.js';
import { createHealth } from './health.js';
import { Metrics } from './metrics.js';
import { operationLogTo } from './operation-log.js';
import { RecordPool } from './record-pool.js';
import { WatchedConfigurations } from './watched-configurations.js';
import { createWebhook } from './webhook.js';

export interface ServeOptions extends ClusterChoice {
  host: string;
  port: number;
  healthPort: number;
  namespace: string;
}

/** Half of the chart's webhook timeout. */
const API_TIMEOUT = 5000;

/** Wires the server together and runs it until `stopping` fires. */
export async function serve(options: ServeOptions, log: Logger, stopping: AbortSignal): Promise<void> {
  const { host, port, healthPort, namespace } = options;
  const failed = (task: string, error: unknown, on?: string): void => {
    const stack = error instanceof Error && !(error instanceof Unavailable) ? error.stack : undefined;
    log.error({ task, on, stack }, messageOf(error));
  };
  const metrics = new Metrics();
  const kube = new Kube(new Connection(options), API_TIMEOUT, (method) => metrics.apiCalls.inc({ method }));
  const tasks = new RecordPool();
  const events = new Events(kube, (error) => failed('event', error));
  const audit = auditTo(log, metrics, events);
  const renew = (): void => (policies.loaded ? certificates.enqueue() : undefined);
  const requestReviews: Services['requestReviews'] = (reviews) => configurations.requestReviews(reviews);
  const guard = assemble(kube, namespace, tasks, requestReviews, {
    audit,
    failed,
    logOperation: operationLogTo(log),
    recovered: ({ cause }) => metrics.recoveries.inc({ cause }),
    adopted: () => metrics.adoptions.inc({ via: 'sweep' }),
    settings: () => {
      secure();
      renew();
    },
    namespaceChanged: () => configurations.enqueue(),
    lockChanged: (id) => {
      configurations.lockChanged(id);
      publisher.enqueue(id);
    },
  });
  const { services, recovery } = guard;
  const { policies, leases } = services;
  const publisher = new LockPublisher(
    leases,
    (occurrence) => events.record(occurrence),
    (error) => failed('lock events', error),
  );
  const authenticator = new Authenticator(
    () => policies.settings,
    () => readWebhookConfigurations(kube),
  );
  const webhook = createWebhook(services, authenticator, audit, metrics);
  const secure = (): void => {
    const ca = policies.settings.clientCertificates.ca || undefined;
    if (certificates.leaf)
      webhook.app.server.setSecureContext({ ...certificates.leaf, ca, minVersion: 'TLSv1.2' });
  };
  const store = new TlsStore(kube, namespace);
  const certificates = new Certificates(
    store,
    () => policies.settings,
    secure,
    (error) => failed('certificates', error),
  );

  const caches = new Caches(services, (error, path) => failed('watch', error, path));
  const watched = new WatchedConfigurations(() => {
    policies.switchOff(!watched.installed);
    authenticator.learn(watched.all);
    configurations.enqueue();
    renew();
  });
  const configurations = new WebhookConfigurations(
    services,
    () => (caches.filled ? watched.all : undefined),
    (error) => failed('webhook configurations', error),
  );
  for (const [target, sink] of watched.watches) caches.watch(target, sink);
  caches.watch(configurations.groupTarget, configurations.groups);
  caches.watch(store.target, { put: renew, remove: renew, retain: renew });

  const obstacles = (): string[] =>
    [caches.obstacle, certificates.obstacle, watched.obstacle].filter((text) => text !== undefined);
  const state = (): string[] =>
    stopping.aborted ? ['stopping'] : webhook.app.server.listening ? [] : ['starting'];
  const unready = (): string[] => [...state(), ...obstacles()];
  metrics.observe({
    open_operations: () => recovery.open.size,
    stuck_operations: () => recovery.open.count('stuck'),
    overdue_operations: () => recovery.open.count('overdueReportedAt'),
    cache_age_seconds: () => caches.age / 1000,
    certificate_expiry_timestamp_seconds: () =>
      certificates.leaf ? validity(certificates.leaf.cert).to / 1000 : 0,
    ready: () => Number(!unready().length),
  });
  const health = createHealth(unready, metrics);

  try {
    await health.listen({ host, port: healthPort });
    void services.discovery.all().catch((error: unknown) => failed('discovery', error));
    for (let waited = 1; obstacles().length && !stopping.aborted; waited++) {
      if (waited % 200 === 0) log.warn(`not ready: ${obstacles().join('; ')}`);
      await sleep(25);
    }
    if (stopping.aborted) return;
    guard.start();
    await webhook.app.listen({ host, port });
    configurations.listening();
    log.info({ host, port, healthPort }, 'ready');

    if (!stopping.aborted) await new Promise((resolve) => stopping.addEventListener('abort', resolve));
    log.info('stopping');
    webhook.drain();
    // Endpoints take a moment to drop this replica, and reviews that arrive meanwhile must be answered.
    await sleep(policies.settings.shutdownDelay);
  } finally {
    await webhook.stop();
    for (const part of [guard, certificates, configurations, publisher, caches]) part.stop();
    await Promise.all([health.close(), tasks.close()]);
    kube.connection.close();
  }
}
