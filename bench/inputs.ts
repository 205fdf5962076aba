import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import yaml from 'js-yaml';
import { configMap, workload } from '../test/harness/objects.js';
import type { Release } from '../test/harness/records.js';
import type { Ref } from '../test/harness/space.js';

/** Text that gzip cannot shrink much, the same on every run. */
export function noise(seed: string, length: number): string {
  return createHash('shake256', { outputLength: length }).update(seed).digest('base64').slice(0, length);
}

export function deployment(name: string, variables = 8): Ref {
  const env = Array.from({ length: variables }, (_, n) => ({
    name: `SETTING_${n}`,
    value: noise(`${name}${n}`, 24),
  }));
  const resources = { requests: { cpu: '100m', memory: '128Mi' } };
  const readinessProbe = { httpGet: { path: '/ready', port: 8080 } };
  return workload('Deployment', name, {
    containers: [{ name: 'main', image: 'app:1', env, resources, readinessProbe }],
  });
}

/** The usual kinds of a chart, in equal parts. */
export function objectsOf(prefix: string, count: number): Ref[] {
  const makers = [
    deployment,
    (name: string) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name },
      spec: { ports: [{ port: 80 }] },
    }),
    (name: string) => configMap(name, { settings: noise(name, 200) }),
    (name: string) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } }),
  ];
  return Array.from({ length: count }, (_, n) => makers[n % makers.length]!(`${prefix}-${n}`));
}

export function manifestOf(objects: object[]): string {
  return objects.map((object) => `---\n${yaml.dump(object)}`).join('');
}

/** A chart whose every object changes with the value `version`. `padding` bytes of files grow its record. */
export function writeChart(parent: string, count: number, padding = 0): string {
  const chart = join(parent, `chart-${count}-${padding}`);
  mkdirSync(join(chart, 'templates'), { recursive: true });
  const labels = { version: 'v{{ .Values.version }}' };
  const objects = objectsOf('{{ .Release.Name }}', count).map((o) => ({
    ...o,
    metadata: { ...o.metadata, labels },
  }));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: bench\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'values.yaml'), 'version: 0\n');
  writeFileSync(join(chart, 'padding.txt'), noise('padding', padding));
  writeFileSync(join(chart, 'templates/objects.yaml'), manifestOf(objects));
  return chart;
}

/** Shaped like a CRD's schema, which is what makes real manifests large. */
export function schemaOf(name: string, fields: number): object {
  const field = (n: number) => ({
    description: `Field ${n} configures how the controller treats ${noise(`${n}`, 6)}, and may be left empty.`,
    type: 'object',
    properties: { key: { type: 'string' }, values: { type: 'array', items: { type: 'string' } } },
  });
  const properties = Object.fromEntries(Array.from({ length: fields }, (_, n) => [`field${n}`, field(n)]));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name },
    spec: { schema: { properties } },
  };
}

/** A release with its fields in the order in which Helm writes them. */
export function releaseWith(
  namespace: string,
  name: string,
  version: number,
  status: string,
  manifest: string,
  chart = {},
): Release {
  const now = new Date().toISOString();
  const info = { first_deployed: now, last_deployed: now, deleted: '', description: 'Benchmark', status };
  const metadata = { name: 'bench', version: '1.0.0', apiVersion: 'v2' };
  return { name, info, chart: { metadata, ...chart }, manifest, version, namespace };
}
