import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { configMap, INVALID, secret } from '../harness/objects.js';
import type { Ref } from '../harness/space.js';
import type { Contents, Kind } from './scenario.js';

export interface Values {
  value: string;
  objects: Ref[];
  hooks: Ref[];
}

const TEMPLATE = '{{- range concat .Values.objects .Values.hooks }}\n---\n{{ toYaml . }}\n{{- end }}\n';
const COMMON_EVENTS = 'pre-install,pre-upgrade,pre-rollback,pre-delete';

/** Writes a chart that renders whatever its values list, and gives its path. */
export function writeChart(dir: string): string {
  const chart = join(dir, 'compare-chart');
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: compare\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'templates/all.yaml'), TEMPLATE);
  return chart;
}

/** The value is in the object's body as well as its label, so that a write changes more than metadata. */
function objectOf(kind: Kind, name: string, value: string) {
  const labels = { value };
  if (kind === 'ConfigMap') return configMap(name, { value }, { labels });
  if (kind === 'Secret') return secret(name, { value }, { labels });
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'], resourceNames: [value] }];
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name, labels }, rules };
}

export function valuesOf(release: string, value: string, contents: Contents): Values {
  const hook = (name: string, events: string) => ({
    name,
    labels: { value },
    annotations: { 'helm.sh/hook': events },
  });
  const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'hook:1' }] };
  const jobs = contents.jobs.map((event) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: hook(`${release}-${event}`, event),
    spec: { template: { spec: pod } },
  }));
  const common = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: hook('common', COMMON_EVENTS) };
  const objects = contents.kinds.map((kind) => objectOf(kind, release, value));
  return {
    value,
    objects: contents.invalid ? [...objects, INVALID] : objects,
    hooks: contents.commonHook ? [...jobs, common] : jobs,
  };
}
