import type { KubeObject } from '../helm/object.js';
import { adoptionSignature, readPolicy, type Policy } from '../policy/policy.js';
import { effectivePolicy, INSTALLATION, parseSettings, type Settings } from '../policy/settings.js';
import { METADATA, type Kube } from '../kube/client.js';
import { byName, pathOf } from '../kube/paths.js';
import { Store, type WatchTarget } from '../kube/watch.js';

export interface NamespaceEntry {
  name: string;
  metadata: KubeObject['metadata'];
  signature: string;
}

function toEntry({ metadata }: KubeObject): NamespaceEntry {
  const { name = '', labels, annotations, deletionTimestamp } = metadata;
  return {
    name,
    metadata: { name, labels, annotations, deletionTimestamp },
    signature: adoptionSignature(metadata),
  };
}

export interface PolicyListener {
  namespace: (now: NamespaceEntry | undefined, before: NamespaceEntry | undefined) => void;
  settings: () => void;
  invalidSettings: (error: unknown) => void;
}

/** The cluster-wide settings, and each namespace's policy under them. */
export class Policies {
  readonly namespaces: Store<KubeObject, NamespaceEntry>;
  readonly stored: Store<KubeObject, Settings>;
  readonly namespaceTarget: WatchTarget = { path: pathOf('v1', 'namespaces'), metadataOnly: true };
  readonly settingsTarget: WatchTarget;
  /** The last good settings. They outlive their ConfigMap, so that an uninstall changes no decision. */
  settings: Settings = parseSettings(undefined);
  loaded = false;
  readonly #listener: PolicyListener;
  readonly #kube: Kube;
  readonly #home?: string;
  #policies = new WeakMap<NamespaceEntry, Policy>();
  #switchedOff = false;

  /** `home` is helm-guard's own namespace, which is exempt. */
  constructor(kube: Kube, home: string | undefined, listener: PolicyListener) {
    this.#listener = listener;
    this.namespaces = new Store(toEntry, listener.namespace);
    this.#kube = kube;
    this.#home = home;
    this.settingsTarget = {
      path: pathOf('v1', 'configmaps', home),
      query: { fieldSelector: byName(INSTALLATION) },
    };
    this.stored = new Store(
      ({ data }) => {
        try {
          return parseSettings(data);
        } catch (error) {
          listener.invalidSettings(error);
          return undefined;
        }
      },
      (settings) => {
        if (!settings) return;
        [this.settings, this.loaded, this.#policies] = [settings, true, new WeakMap()];
        listener.settings();
      },
    );
  }

  /** Without admission no holder is heard from or fenced, so nothing may be recovered or adopted either. */
  switchOff(off: boolean): void {
    if (off === this.#switchedOff) return;
    [this.#switchedOff, this.#policies] = [off, new WeakMap()];
    this.#listener.settings();
  }

  /** The policy by the cache alone. A namespace that is not in it gets the defaults. */
  cached(namespace: string): Policy {
    const entry = this.namespaces.get(namespace);
    if (!entry) return this.read({ name: namespace });
    const policy = this.#policies.get(entry) ?? this.read(entry.metadata);
    this.#policies.set(entry, policy);
    return policy;
  }

  async of(namespace: string): Promise<Policy> {
    return this.namespaces.get(namespace) ? this.cached(namespace) : this.live(namespace);
  }

  async live(namespace: string): Promise<Policy> {
    return this.read((await this.metadataOf(namespace)) ?? { name: namespace });
  }

  async metadataOf(namespace: string): Promise<KubeObject['metadata'] | undefined> {
    return (await this.#kube.find(pathOf('v1', 'namespaces', undefined, namespace), { accept: METADATA }))
      ?.metadata;
  }

  read(metadata: KubeObject['metadata']): Policy {
    const policy = effectivePolicy(readPolicy(metadata, this.settings.defaults).policy, this.settings);
    const exempt = this.#switchedOff || metadata.name === this.#home;
    return exempt ? { ...policy, mode: 'off', adopt: 'never' } : policy;
  }
}
