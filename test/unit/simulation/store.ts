import { wholeSeconds } from './clock.js';

export const KINDS = {
  secrets: { apiVersion: 'v1', kind: 'Secret' },
  configmaps: { apiVersion: 'v1', kind: 'ConfigMap' },
  pods: { apiVersion: 'v1', kind: 'Pod' },
  namespaces: { apiVersion: 'v1', kind: 'Namespace' },
  jobs: { apiVersion: 'batch/v1', kind: 'Job' },
  leases: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
};
export type Plural = keyof typeof KINDS;

/** Where the releases are, and where helm-guard is. */
export const NAMESPACE = 'apps';
export const HOME = 'helm-guard';

export interface Resource {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    managedFields?: { manager: string; operation: string; time: string; subresource?: string }[];
  };
  data?: Record<string, string>;
  type?: string;
  spec?: object;
  status?: { phase?: string; [field: string]: unknown };
}

export interface Change {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  plural: Plural;
  object: Resource;
}

function content({ metadata: { labels, annotations }, data, spec, status }: Resource): string {
  return JSON.stringify([labels, annotations, data, spec, status]);
}

/** Fills in what the API server sets before admission. A write that changes nothing keeps its times. */
export function prepare(
  plural: Plural,
  object: Resource,
  old: Resource | undefined,
  manager: string,
): Resource {
  if (old && content(old) === content(object)) return old;
  const time = wholeSeconds();
  const others = old?.metadata.managedFields?.filter((entry) => entry.manager !== manager) ?? [];
  const entry = {
    manager,
    operation: 'Update',
    time,
    ...(manager === 'kubelet' && { subresource: 'status' }),
  };
  const metadata = {
    ...object.metadata,
    uid: old?.metadata.uid ?? `uid-${Math.random().toString(36).slice(2)}`,
    resourceVersion: old?.metadata.resourceVersion,
    creationTimestamp: old?.metadata.creationTimestamp ?? time,
    managedFields: [...others, entry],
  };
  return { ...KINDS[plural], ...object, metadata };
}

/** etcd. Stored objects are never changed in place, so comparing two by identity compares their versions. */
export class Store {
  /** Every change so far. A change's resource version is its position, counted from one. */
  readonly changes: Change[] = [];
  readonly #objects = new Map<string, Change>();
  readonly #listeners = new Set<(change: Change) => void>();

  get(plural: Plural, name: string, namespace = NAMESPACE): Resource | undefined {
    return this.#objects.get(`${plural}/${namespace}/${name}`)?.object;
  }

  list(plural: Plural): Resource[] {
    return [...this.#objects.values()].filter((entry) => entry.plural === plural).map(({ object }) => object);
  }

  /** Stores an object that `prepare` has completed. */
  commit(plural: Plural, object: Resource): Resource {
    const old = this.get(plural, object.metadata.name, object.metadata.namespace ?? '');
    return old === object ? old : this.#change(old ? 'MODIFIED' : 'ADDED', plural, object);
  }

  /** Stores a write that admission does not see. */
  put(plural: Plural, object: Resource, manager: string): Resource {
    const old = this.get(plural, object.metadata.name, object.metadata.namespace ?? '');
    return this.commit(plural, prepare(plural, object, old, manager));
  }

  remove(plural: Plural, object: Resource): void {
    this.#change('DELETED', plural, object);
  }

  /** Gives the function that ends the subscription. */
  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #change(type: Change['type'], plural: Plural, written: Resource): Resource {
    const metadata = { ...written.metadata, resourceVersion: String(this.changes.length + 1) };
    const change = { type, plural, object: { ...written, metadata } };
    const key = `${plural}/${metadata.namespace ?? ''}/${metadata.name}`;
    if (type === 'DELETED') this.#objects.delete(key);
    else this.#objects.set(key, change);
    this.changes.push(change);
    for (const listener of this.#listeners) listener(change);
    return change.object;
  }
}
