import { gunzipSync, gzipSync } from 'node:zlib';
import { KINDS, NAMESPACE, type Resource, type Store } from './store.js';

export interface Hook {
  name: string;
  plural: 'jobs' | 'pods';
  events: string[];
  lastRun?: { started_at: string; completed_at: string; phase: string };
}

/** One revision, as Helm holds it in memory. */
export interface Release {
  name: string;
  revision: number;
  status: string;
  description: string;
  firstDeployed: string;
  lastDeployed: string;
  deleted: string;
  /** The names of the manifest's ConfigMaps. */
  objects: string[];
  /** What each of those holds: the name of the run that rendered the manifest. */
  value: string;
  hooks: Hook[];
}

export interface Chart {
  objects: string[];
  hooks: ('pre' | 'post')[];
}

export function isPending(status: string | undefined): boolean {
  return status?.startsWith('pending-') ?? false;
}

export function isOpen(status: string | undefined): boolean {
  return isPending(status) || status === 'uninstalling';
}

/** The time as Helm stamps it. The digits below a millisecond keep two runs apart. */
export function stamp(): string {
  return new Date().toISOString().replace('Z', `${100_000 + Math.floor(Math.random() * 900_000)}Z`);
}

/** Every release calls its first hook `migrate`, as charts that are copied from each other do. */
export function render(
  name: string,
  chart: Chart,
  value: string,
): Pick<Release, 'objects' | 'value' | 'hooks'> {
  const hooks = chart.hooks.map((when): Hook => ({
    name: when === 'pre' ? 'migrate' : `${name}-check`,
    plural: 'jobs',
    events: ['install', 'upgrade', 'rollback', 'delete'].map((event) => `${when}-${event}`),
  }));
  return {
    objects: chart.objects.map((object) => `${name}-${object}`),
    value,
    hooks: [...hooks, { name: `${name}-smoke`, plural: 'pods', events: ['test'] }],
  };
}

export function hookObject({ name, plural, events }: Hook): Resource {
  const annotations = { 'helm.sh/hook': events.join(',') };
  return { ...KINDS[plural], metadata: { name, namespace: NAMESPACE, annotations } };
}

export function ownedObject(release: Release, name: string): Resource {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
  const annotations = {
    'meta.helm.sh/release-name': release.name,
    'meta.helm.sh/release-namespace': NAMESPACE,
  };
  return { metadata: { name, namespace: NAMESPACE, labels, annotations }, data: { value: release.value } };
}

export function recordName({ name, revision }: Pick<Release, 'name' | 'revision'>): string {
  return `sh.helm.release.v1.${name}.v${revision}`;
}

/** The fields are in the order of Helm's structs, on which a reader of the first kilobyte relies. */
function payloadOf(release: Release) {
  const { name, value, deleted, description, status } = release;
  const documents = release.objects.map(
    (object) =>
      `---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${object}\ndata:\n  value: ${value}\n`,
  );
  return {
    name,
    info: {
      first_deployed: release.firstDeployed,
      last_deployed: release.lastDeployed,
      deleted,
      description,
      status,
    },
    chart: { metadata: { name: 'app', version: '1.0.0', apiVersion: 'v2' } },
    config: { value },
    manifest: documents.join(''),
    hooks: release.hooks.map((hook) => ({
      name: hook.name,
      kind: KINDS[hook.plural].kind,
      path: `app/templates/${hook.name}.yaml`,
      manifest: JSON.stringify(hookObject(hook)),
      events: hook.events,
      last_run: hook.lastRun ?? { started_at: '', completed_at: '', phase: '' },
    })),
    version: release.revision,
    namespace: NAMESPACE,
  };
}

export function toRecord(release: Release, timeLabel: 'createdAt' | 'modifiedAt'): Resource {
  const { name, status, revision } = release;
  const inner = gzipSync(JSON.stringify(payloadOf(release))).toString('base64');
  const time = String(Math.floor(Date.now() / 1000));
  const labels = { [timeLabel]: time, name, owner: 'helm', status, version: String(revision) };
  return {
    metadata: { name: recordName(release), namespace: NAMESPACE, labels },
    type: 'helm.sh/release.v1',
    data: { release: Buffer.from(inner).toString('base64') },
  };
}

const decoded = new WeakMap<object, Release>();

/** Reads the payload, which is what Helm believes, and not the labels. */
export function fromRecord({ data = {} }: Resource): Release {
  const known = decoded.get(data);
  if (known) return known;
  const bytes = Buffer.from(Buffer.from(data.release ?? '', 'base64').toString(), 'base64');
  const payload = JSON.parse(gunzipSync(bytes).toString()) as ReturnType<typeof payloadOf>;
  const { info } = payload;
  const release: Release = {
    name: payload.name,
    revision: payload.version,
    status: info.status,
    description: info.description,
    firstDeployed: info.first_deployed,
    lastDeployed: info.last_deployed,
    deleted: info.deleted,
    objects: Array.from(payload.manifest.matchAll(/^ {2}name: (.+)$/gm), (match) => match[1] ?? ''),
    value: payload.config.value,
    hooks: payload.hooks.map(({ name, kind, events, last_run }) => ({
      name,
      plural: kind === 'Job' ? 'jobs' : 'pods',
      events,
      lastRun: last_run,
    })),
  };
  decoded.set(data, release);
  return release;
}

/** A release's stored revisions, the oldest first. */
export function historyOf(store: Store, name: string): Release[] {
  return store
    .list('secrets')
    .filter(({ metadata }) => metadata.labels?.name === name)
    .map(fromRecord)
    .toSorted((a, b) => a.revision - b.revision);
}
