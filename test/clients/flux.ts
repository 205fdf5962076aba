import type { ChildProcess } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Pod } from '../harness/pods.js';
import { daemon, freePort, ok, stop, until } from '../harness/processes.js';
import { CHART, type Ref, type Space } from '../harness/space.js';

const SOURCES = 'source.toolkit.fluxcd.io';
const RELEASES = 'helm.toolkit.fluxcd.io';

/** The controller needs these kinds to be served, and nothing of their schemas. */
function definition(group: string, version: string, kind: string, plural: string) {
  const properties = {
    status: {
      type: 'object',
      'x-kubernetes-preserve-unknown-fields': true,
      default: { observedGeneration: -1 },
    },
  };
  const schema = {
    openAPIV3Schema: { type: 'object', properties, 'x-kubernetes-preserve-unknown-fields': true },
  };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec,
  };
}

export function helmRelease(name = 'web'): Ref {
  return { apiVersion: `${RELEASES}/v2`, kind: 'HelmRelease', metadata: { name } };
}

interface HelmRelease {
  metadata: { generation: number };
  status: { observedGeneration: number; conditions: { type: string; status: string; reason: string }[] };
}

/**
 * A real helm-controller, which runs with the token of a pod in `home`. The test stands in for source-controller:
 * it serves the test chart, and marks its HelmChart ready.
 */
export class Flux {
  readonly #program: string;
  readonly #home: Space;
  readonly #charts = createServer();
  #running?: { child: ChildProcess; pod: Pod };
  #starts = 0;

  constructor(program: string, home: Space) {
    this.#program = program;
    this.#home = home;
  }

  async install(): Promise<void> {
    await this.#home.apply([
      definition(RELEASES, 'v2', 'HelmRelease', 'helmreleases'),
      definition(SOURCES, 'v1', 'HelmChart', 'helmcharts'),
      definition(SOURCES, 'v1', 'OCIRepository', 'ocirepositories'),
    ]);
    await ok(this.#home.kubectl(['wait', 'crd', '--all', '--for=condition=Established']));
    await this.#serveChart();
    await this.start();
  }

  async start(): Promise<void> {
    const { client } = this.#home;
    const pod = await Pod.start(this.#home, `helm-controller-${++this.#starts}`);
    const flags = [
      '--metrics-addr=0',
      '--health-addr=0',
      '--concurrent=20',
      '--min-retry-delay=200ms',
      '--max-retry-delay=2s',
    ];
    const env = { HOME: client.dir, KUBECONFIG: client.kubeconfig(pod.user) };
    this.#running = { pod, child: daemon(this.#program, flags, join(client.dir, 'flux.log'), env) };
  }

  async kill(): Promise<void> {
    await stop(this.#running?.child);
    await this.#running?.pod.remove();
  }

  async stop(): Promise<void> {
    await this.kill();
    this.#charts.close();
  }

  /** Creates or replaces a HelmRelease of the test chart. */
  async declare(space: Space, spec: object, name = 'web'): Promise<void> {
    const chartRef = { kind: 'HelmChart', name: 'app', namespace: this.#home.name };
    const body = { ...helmRelease(name), spec: { interval: '10m', chartRef, ...spec } };
    const call = { body, query: { fieldManager: 'test' }, contentType: 'application/apply-patch+yaml' };
    await space.client.api.call('PATCH', space.path(body), call);
  }

  /** Waits until the controller has finished with the present spec and has set a condition. Gives its reason. */
  reaches(space: Space, type = 'Ready', name = 'web', wanted = 'True'): Promise<string> {
    return until(`${name} to be ${type}`, async () => {
      const { metadata, status } = (await space.get<HelmRelease>(helmRelease(name)))!;
      const found = status.conditions.find(
        (condition) => condition.type === type && condition.status === wanted,
      );
      if (!found || status.observedGeneration !== metadata.generation)
        throw new Error(JSON.stringify(status));
      return found.reason;
    });
  }

  /** What `flux reconcile` does. */
  async reconcile(space: Space): Promise<void> {
    await space.patch(helmRelease(), {
      metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': new Date().toISOString() } },
    });
  }

  async remove(space: Space, name = 'web'): Promise<void> {
    await space.remove(helmRelease(name));
    await until(`${name} to go`, async () => !(await space.get(helmRelease(name))));
  }

  async #serveChart(): Promise<void> {
    const { dir } = this.#home.client;
    await ok(this.#home.helm(['package', CHART, '--destination', dir]));
    const [archive, port] = [readFileSync(join(dir, 'app-0.1.0.tgz')), await freePort()];
    await once(
      this.#charts.on('request', (_, response) => response.end(archive)).listen(port, '127.0.0.1'),
      'listening',
    );
    const chart = {
      apiVersion: `${SOURCES}/v1`,
      kind: 'HelmChart',
      metadata: { name: 'app' },
      spec: { chart: 'app' },
    };
    await this.#home.create(chart);
    const now = new Date().toISOString();
    const digest = `sha256:${createHash('sha256').update(archive).digest('hex')}`;
    const artifact = {
      url: `http://127.0.0.1:${port}/app.tgz`,
      revision: '0.1.0',
      digest,
      lastUpdateTime: now,
    };
    const conditions = [{ type: 'Ready', status: 'True', reason: 'Served', lastTransitionTime: now }];
    await this.#home.patch(chart, { status: { observedGeneration: 1, artifact, conditions } }, '/status');
  }
}
