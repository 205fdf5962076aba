import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { KubeObject } from '../../src/helm/object.js';
import { recordName } from '../../src/helm/record.js';
import { ignoring, METADATA_LIST } from '../../src/kube/client.js';
import { pathOf } from '../../src/kube/paths.js';
import type { As, Client } from './client.js';
import { ok, type Command } from './processes.js';
import { ROOT, type Major } from './tools.js';

export const CHART = join(ROOT, 'test/charts/app');
const CLUSTER_SCOPED = /^(Cluster|CustomResourceDefinition|Namespace)/;

export interface Ref {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
}

export interface Values {
  marker?: string;
  objects?: object[];
  hooks?: string[];
}

export interface Use extends As {
  flags?: string[];
}

/** One namespace, used with one major of Helm and one storage driver. */
export class Space {
  readonly client: Client;
  readonly major: Major;
  readonly name: string;
  driver = 'secret';

  constructor(client: Client, major: Major, name: string) {
    this.client = client;
    this.major = major;
    this.name = name;
  }

  /** `policy` holds labels without their prefix. */
  static async create(
    client: Client,
    major: Major,
    policy: Record<string, string> = {},
    name = `h${major}-${randomBytes(4).toString('hex')}`,
  ): Promise<Space> {
    const space = new Space(client, major, name);
    const labels = Object.fromEntries(Object.entries(policy).map(([key, v]) => [`helm-guard.io/${key}`, v]));
    await client.api.call('POST', pathOf('v1', 'namespaces'), {
      body: { metadata: { name: space.name, labels } },
    });
    return space;
  }

  get atomic(): string {
    return this.major === 3 ? '--atomic' : '--rollback-on-failure';
  }

  helm(args: string[], { flags = [], env, ...as }: Use = {}): Command {
    const environment = { HELM_DRIVER: this.driver, ...env };
    return this.client.helm(this.major, [...args, '-n', this.name, ...flags], { ...as, env: environment });
  }

  install(release: string, values: Values = {}, use: Use = {}): Command {
    return this.helm(['install', release, CHART, '-f', '-'], { ...use, input: JSON.stringify(values) });
  }

  upgrade(release: string, values: Values = {}, use: Use = {}): Command {
    const input = JSON.stringify(values);
    return this.helm(['upgrade', release, CHART, '--reset-values', '-f', '-'], { ...use, input });
  }

  kubectl(args: string[], as?: As): Command {
    return this.client.kubectl(['-n', this.name, ...args], as);
  }

  apply(objects: object[], ...flags: string[]): Promise<string> {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    return ok(this.kubectl(['apply', '-f', '-', ...flags], { input }));
  }

  cli(args: string[], as: As = {}): Command {
    const [verb, ...rest] = args;
    const env = { HELM_DRIVER: this.driver, ...as.env };
    return this.client.cli(this.major, [verb!, '-n', this.name, ...rest], { ...as, env });
  }

  /** Ends `mode=off`, as if helm-guard had just been installed. */
  async startGuarding(): Promise<void> {
    await ok(this.kubectl(['label', 'namespace', this.name, 'helm-guard.io/mode-']));
  }

  label(policy: string, as?: As): Command {
    return this.kubectl(['label', '--overwrite', 'namespace', this.name, `helm-guard.io/${policy}`], as);
  }

  /** Writes adoption policy in one request. */
  setPolicy(adopt: string, rules?: object[] | string, as?: As): Command {
    const text = typeof rules === 'string' ? rules : JSON.stringify(rules);
    const metadata = {
      labels: { 'helm-guard.io/adopt': adopt },
      annotations: { 'helm-guard.io/adopt-rules': text },
    };
    return this.kubectl(['patch', 'namespace', this.name, '-p', JSON.stringify({ metadata })], as);
  }

  path({ apiVersion, kind, metadata }: Ref, named = true): string {
    const namespace = CLUSTER_SCOPED.test(kind) ? undefined : this.name;
    return pathOf(apiVersion, `${kind.toLowerCase()}s`, namespace, named ? metadata.name : undefined);
  }

  get<T = KubeObject>(ref: Ref): Promise<T | undefined> {
    return this.client.api.find<T>(this.path(ref));
  }

  create(object: Ref): Promise<KubeObject> {
    return this.client.api.call('POST', this.path(object, false), { body: object });
  }

  patch(ref: Ref, body: object, subresource = ''): Promise<KubeObject> {
    const call = { body, contentType: 'application/merge-patch+json' };
    return this.client.api.call('PATCH', this.path(ref) + subresource, call);
  }

  remove(ref: Ref): Promise<unknown> {
    const body = { gracePeriodSeconds: 0, propagationPolicy: 'Background' };
    return this.client.api.call('DELETE', this.path(ref), { body }).catch(ignoring(404));
  }

  async ownerOf(ref: Ref): Promise<string | undefined> {
    return (await this.get(ref))?.metadata.annotations?.['meta.helm.sh/release-name'];
  }

  /** Which revision's values are live. */
  async marker(release: string): Promise<string | undefined> {
    return (await this.get({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `${release}-config` } }))
      ?.data?.marker;
  }

  record(release: string, revision: number): Ref {
    const kind = this.driver === 'secret' ? 'Secret' : 'ConfigMap';
    return { apiVersion: 'v1', kind, metadata: { name: recordName(release, revision) } };
  }

  /** The status of each revision, oldest first. */
  async statuses(release: string): Promise<string[]> {
    const call = { query: { labelSelector: `owner=helm,name=${release}` }, accept: METADATA_LIST };
    const items = await this.client.list(this.path(this.record(release, 1), false), call);
    const labels = items.map(({ metadata }) => metadata.labels!);
    return labels.toSorted((a, b) => Number(a.version) - Number(b.version)).map(({ status }) => status!);
  }

  async history(release: string): Promise<{ status: string; description: string }[]> {
    return JSON.parse(await ok(this.helm(['history', release, '-o', 'json'])));
  }

  async events(reason: string, about = ''): Promise<string[]> {
    const call = { query: { fieldSelector: `reason=${reason}` } };
    type Event = { message: string; involvedObject: { name: string } };
    const items = await this.client.list<Event>(pathOf('v1', 'events', this.name), call);
    return items.filter((event) => event.involvedObject.name.includes(about)).map(({ message }) => message);
  }

  /** The locks of this namespace's releases. */
  async locks(): Promise<object[]> {
    const items = await this.client.leases();
    const locks = items.map(({ metadata }) => JSON.parse(metadata.annotations!['helm-guard.io/lock']!));
    return locks.filter(({ release }) => release.namespace === this.name);
  }
}
