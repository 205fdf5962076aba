import jsonPatch, { type Operation } from 'fast-json-patch';
import { ApiError, type Call, type List } from '../../../src/kube/client.js';
import { hop } from './clock.js';
import { selects } from './selectors.js';
import { KINDS, type Change, type Plural, type Resource, type Store } from './store.js';

/** How long each kind of cache runs behind the store. */
export interface Lag {
  leases: number;
  records: number;
}

export interface KubeEvents {
  /** Called before a request is served and before it is answered, which is where a replica may die. */
  onStep: () => void;
  onWrite: (plural: Plural, old: Resource | undefined, stored: Resource | undefined) => void;
}

interface Target {
  plural: Plural;
  namespace?: string;
  name?: string;
}

const PATH = /^\/(?:api|apis\/[^/]+)\/v1(?:\/namespaces\/([^/]+))?\/([a-z]+)(?:\/([^/]+))?$/;

function targetOf(path: string): Target {
  const [, namespace, plural = '', name] = PATH.exec(path) ?? [];
  if (!namespace && plural === 'namespaces') return { plural, name };
  if (!(plural in KINDS)) throw new TypeError(`the simulator does not serve ${path}`);
  return { plural: plural as Plural, namespace, name };
}

function discovery(core: boolean): object {
  const groups = core ? [''] : ['batch', 'coordination.k8s.io'];
  const resourcesOf = (group: string): object[] =>
    Object.entries(KINDS)
      .filter(([, { apiVersion }]) => apiVersion === (group ? `${group}/v1` : 'v1'))
      .map(([resource, { kind }]) => ({
        resource,
        responseKind: { kind },
        scope: resource === 'namespaces' ? 'Cluster' : 'Namespaced',
        verbs: ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'],
      }));
  return {
    items: groups.map((name) => ({
      metadata: { name },
      versions: [{ version: 'v1', resources: resourcesOf(name) }],
    })),
  };
}

function merge(base: unknown, patch: unknown): unknown {
  if (typeof patch !== 'object' || !patch || Array.isArray(patch)) return patch;
  const merged: Record<string, unknown> = { ...(base as object) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = merge(merged[key], value);
  }
  return merged;
}

function patched(old: Resource, body: unknown): Resource {
  if (!Array.isArray(body)) return merge(old, body) as Resource;
  try {
    return jsonPatch.applyPatch(old, body as Operation[], true, false).newDocument;
  } catch {
    throw new ApiError(422, 'the patch does not apply');
  }
}

function shown(object: Resource, { accept }: Call): Resource {
  return accept?.includes('PartialObjectMetadata') ? { metadata: object.metadata } : object;
}

function isIn({ namespace }: Target, { query = {} }: Call, object: Resource): boolean {
  return (!namespace || object.metadata.namespace === namespace) && selects(query, object);
}

/** One replica's connection to the API server. The webhook configuration exempts its writes from admission. */
export class SimulatedKube {
  /** A dead replica's requests have no effect and get no answer. */
  dead = false;
  readonly #store: Store;
  readonly #lag: Lag;
  readonly #events: KubeEvents;

  constructor(store: Store, lag: Lag, events: KubeEvents) {
    this.#store = store;
    this.#lag = lag;
    this.#events = events;
  }

  async call<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const body: unknown = call.body === undefined ? undefined : JSON.parse(JSON.stringify(call.body));
    await this.#travel();
    try {
      return JSON.parse(JSON.stringify(this.#serve(method, path, { ...call, body }))) as T;
    } finally {
      await this.#travel();
    }
  }

  find<T>(path: string, call?: Call): Promise<T | undefined> {
    return this.call<T>('GET', path, call).catch((error: unknown) => {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    });
  }

  async *pages<T>(path: string, call?: Call): AsyncGenerator<List<T>> {
    yield await this.call<List<T>>('GET', path, call);
  }

  async *list<T>(path: string, call?: Call): AsyncGenerator<T> {
    for await (const page of this.pages<T>(path, call)) yield* page.items ?? [];
  }

  /** A watch that stays open until it is aborted, so that a quiet day costs nothing to simulate. */
  stream(path: string, call: Call, onOpen: () => void, onLine: (line: string) => void): Promise<void> {
    const target = targetOf(path);
    const lag = target.plural === 'leases' ? this.#lag.leases : this.#lag.records;
    const send = ({ type, plural, object }: Change): void => {
      if (plural !== target.plural || !isIn(target, call, object)) return;
      setTimeout(() => this.dead || onLine(JSON.stringify({ type, object: shown(object, call) })), lag);
    };
    onOpen();
    this.#store.changes.slice(Number(call.query?.resourceVersion)).forEach(send);
    const unsubscribe = this.#store.subscribe(send);
    return new Promise((resolve) => call.signal?.addEventListener('abort', () => resolve(unsubscribe())));
  }

  async #travel(): Promise<void> {
    await hop();
    if (!this.dead) this.#events.onStep();
    if (this.dead) await new Promise(() => undefined);
  }

  #serve(method: string, path: string, call: Call): unknown {
    if (path === '/api' || path === '/apis') return discovery(path === '/api');
    if (path.endsWith('/subjectaccessreviews')) return { status: { allowed: true } };
    const target = targetOf(path);
    const { plural, namespace = '' } = target;
    if (method === 'GET' && !target.name) {
      const items = this.#store.list(plural).filter((object) => isIn(target, call, object));
      const resourceVersion = String(this.#store.changes.length);
      return { metadata: { resourceVersion }, items: items.map((object) => shown(object, call)) };
    }
    const name = target.name ?? (call.body as Resource).metadata.name;
    const old = this.#store.get(plural, name, namespace);
    if (method === 'POST') {
      if (old) throw new ApiError(409, `${plural} "${name}" already exists`);
      return this.#write(target, undefined, call.body as Resource, call);
    }
    if (!old) throw new ApiError(404, `${plural} "${name}" not found`);
    if (method === 'GET') return shown(old, call);
    if (method === 'DELETE') {
      this.#require((call.body as { preconditions?: object } | undefined)?.preconditions ?? {}, old);
      this.#events.onWrite(plural, old, undefined);
      this.#store.remove(plural, old);
      return { status: 'Success' };
    }
    const object = method === 'PATCH' ? patched(old, call.body) : (call.body as Resource);
    this.#require(object.metadata, old);
    return this.#write(target, old, object, call);
  }

  #require(expected: Partial<Resource['metadata']>, { metadata }: Resource): void {
    for (const field of ['uid', 'resourceVersion'] as const) {
      if (expected[field] && expected[field] !== metadata[field])
        throw new ApiError(409, 'the object has been modified');
    }
  }

  #write({ plural, namespace }: Target, old: Resource | undefined, body: Resource, call: Call): Resource {
    const object = { ...body, metadata: { ...body.metadata, namespace } };
    if (call.query?.dryRun) return shown(object, call);
    const stored = this.#store.put(plural, object, call.query?.fieldManager ?? 'helm-guard');
    this.#events.onWrite(plural, old, stored);
    return shown(stored, call);
  }
}
