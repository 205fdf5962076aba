import type { KeyPair } from './authority.js';
import {
  patchConfiguration,
  readWebhookConfigurations,
  type WebhookConfiguration,
} from '../cluster/configurations.js';
import type { KubeObject } from '../helm/object.js';
import { ignoring, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import type { WatchTarget } from '../kube/watch.js';

export interface TlsSecret extends KeyPair {
  ca: string;
  resourceVersion?: string;
}

/** The Secrets and webhook configurations that hold certificates. Every write is conditional. */
export class TlsStore {
  readonly #kube: Kube;
  readonly #secrets: string;

  constructor(kube: Kube, namespace: string) {
    this.#kube = kube;
    this.#secrets = pathOf('v1', 'secrets', namespace);
  }

  get target(): WatchTarget {
    return { path: this.#secrets, query: { labelSelector: 'owner!=helm' }, metadataOnly: true };
  }

  configurations(): Promise<WebhookConfiguration[]> {
    return readWebhookConfigurations(this.#kube);
  }

  async secret(name: string): Promise<TlsSecret | undefined> {
    const secret = await this.#kube.find(`${this.#secrets}/${encodeURIComponent(name)}`);
    const field = (key: string): string => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString();
    const resourceVersion = secret?.metadata.resourceVersion;
    return secret && { cert: field('tls.crt'), key: field('tls.key'), ca: field('ca.crt'), resourceVersion };
  }

  /** Loses quietly to a replica that wrote first. `owner` has the Secret removed with the installation. */
  async saveSecret(
    name: string,
    { cert, key }: KeyPair,
    replacing: TlsSecret | undefined,
    owner: KubeObject,
  ): Promise<void> {
    const ownerReferences = [
      { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.metadata.name, uid: owner.metadata.uid },
    ];
    const body = {
      metadata: { name, resourceVersion: replacing?.resourceVersion, ownerReferences },
      type: 'kubernetes.io/tls',
      stringData: { 'tls.crt': cert, 'tls.key': key },
    };
    const [method, path] = replacing ? ['PUT', `${this.#secrets}/${name}`] : ['POST', this.#secrets];
    await this.#kube.call(method, path, { body }).catch(ignoring(404, 409));
  }

  /** `bundles` has one entry per webhook; an undefined one is left as it is. */
  async setBundles(configuration: WebhookConfiguration, bundles: (string | undefined)[]): Promise<void> {
    const patch = bundles.flatMap((value, index) =>
      value ? { op: 'add' as const, path: `/webhooks/${index}/clientConfig/caBundle`, value } : [],
    );
    await patchConfiguration(this.#kube, configuration, patch);
  }
}
