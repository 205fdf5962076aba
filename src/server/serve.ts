import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { validity } from '../certs/authority.js';
import { Certificates } from '../certs/renewal.js';
import { Recovery } from '../controllers/recovery.js';
import { Sweep } from '../controllers/sweep.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import { Kube, messageOf } from '../kube/client.js';
import { openCluster, type Cluster } from '../cluster/cluster.js';
import { Connection, type ClusterChoice } from '../kube/connection.js';
import { Events } from '../cluster/events.js';
import { MUTATING, VALIDATING } from '../kube/paths.js';
import { configurationTarget, TlsStore } from '../certs/tls-store.js';
import { heartbeatTo } from '../admission/heartbeat.js';
import { auditTo } from './audit.js';
import { Caches } from './caches.js';
import { Decoder } from './decoder.js';
import { createHealth } from './health.js';
import { Metrics } from './metrics.js';
import { createWebhook } from './webhook.js';

export interface ServeOptions extends ClusterChoice {
  host: string;
  port: number;
  healthPort: number;
  namespace: string;
}

/** Half of the chart's webhook timeout. */
const API_TIMEOUT = 5000;

/** Lets changes in the caches wake the controllers, and gives them a first look at everything. */
function startControllers(
  { records, leases, policies }: Cluster,
  recovery: Recovery,
  sweep: Sweep,
): () => void {
  records.index.onChange = (id: ReleaseId): void => {
    recovery.enqueue(id);
    sweep.enqueueRelease(id);
  };
  leases.onChange = (id): void => recovery.enqueue(id);
  policies.namespaces.onChange = (now, before): void => {
    if (!now) return;
    if (now.signature !== before?.signature) sweep.enqueue(now.name);
    if (before && JSON.stringify(now.metadata.labels) !== JSON.stringify(before.metadata.labels))
      recovery.enqueueAll(now.name);
  };
  const enqueueAll = (): void => {
    recovery.enqueueAll();
    sweep.enqueueAll();
  };
  enqueueAll();
  return enqueueAll;
}

/** Wires the server together and runs it until `stopping` fires. */
export async function serve(options: ServeOptions, log: Logger, stopping: AbortSignal): Promise<void> {
  const { host, port, healthPort, namespace } = options;
  const failed = (task: string, error: unknown, on?: string): void =>
    log.error({ task, on }, messageOf(error));
  const metrics = new Metrics();
  const kube = new Kube(new Connection(options), API_TIMEOUT);
  kube.onCall = (method): void => metrics.apiCalls.inc({ method });
  const decoder = new Decoder();
  const { decode } = decoder;
  const cluster = openCluster(kube, {
    home: namespace,
    decode,
    privileged: true,
    onInvalidSettings: (e) => failed('settings', e),
  });
  const { policies } = cluster;
  const audit = auditTo(log, metrics, new Events(kube, (error) => failed('event', error)));

  const store = new TlsStore(kube, namespace);
  const certificates = new Certificates(
    store,
    () => policies.settings,
    (error) => failed('certificates', error),
  );
  const recovery = new Recovery(
    cluster,
    audit,
    ({ cause }) => metrics.recoveries.inc({ cause }),
    (error, id) => failed('recovery', error, releaseKey(id)),
  );
  const sweep = new Sweep(
    cluster,
    audit,
    () => metrics.adoptions.inc({ via: 'sweep' }),
    (error, on) => failed('sweep', error, on),
  );
  const webhook = createWebhook(
    { ...cluster, decode, recovery, heartbeat: heartbeatTo(cluster.leases) },
    audit,
    metrics,
  );
  certificates.onLeaf = (leaf): void =>
    webhook.app.server.setSecureContext({ ...leaf, minVersion: 'TLSv1.2' });

  const caches = new Caches(cluster, (error, path) => failed('watch', error, path));
  const renew = (): void => (policies.loaded ? certificates.enqueue() : undefined);
  policies.onSettings = renew;
  for (const target of [store.target, configurationTarget(MUTATING)]) caches.watchPresence(target, renew);
  caches.watchPresence(configurationTarget(VALIDATING), (present) => {
    policies.switchOff(!present);
    renew();
  });

  const obstacles = (): string[] =>
    [caches.obstacle, certificates.obstacle].filter((text) => text !== undefined);
  const state = (): string[] =>
    stopping.aborted ? ['stopping'] : webhook.app.server.listening ? [] : ['starting'];
  const unready = (): string[] => [...state(), ...obstacles()];
  metrics.observe({
    open_operations: () => recovery.openCount,
    stuck_operations: () => recovery.stuckCount,
    cache_age_seconds: () => caches.age / 1000,
    certificate_expiry_timestamp_seconds: () =>
      certificates.leaf ? validity(certificates.leaf.cert).to / 1000 : 0,
    ready: () => Number(!unready().length),
  });
  const health = createHealth(unready, metrics);

  try {
    await health.listen({ host, port: healthPort });
    void cluster.discovery.all().catch((error: unknown) => failed('discovery', error));
    for (let waited = 1; obstacles().length && !stopping.aborted; waited++) {
      if (waited % 200 === 0) log.warn(`not ready: ${obstacles().join('; ')}`);
      await sleep(25);
    }
    if (stopping.aborted) return;
    const enqueueAll = startControllers(cluster, recovery, sweep);
    policies.onSettings = (): void => {
      renew();
      enqueueAll();
    };
    await webhook.app.listen({ host, port });
    log.info({ host, port, healthPort }, 'ready');

    if (!stopping.aborted) await new Promise((resolve) => stopping.addEventListener('abort', resolve));
    log.info('stopping');
    webhook.drain();
    // Endpoints take a moment to drop this replica, and reviews that arrive meanwhile must be answered.
    await sleep(policies.settings.shutdownDelay);
  } finally {
    await webhook.stop();
    for (const part of [recovery, sweep, certificates, caches]) part.stop();
    await Promise.all([health.close(), decoder.close()]);
    kube.connection.close();
  }
}
