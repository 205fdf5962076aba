import pLimit from 'p-limit';
import { FIELD_MANAGER, type KubeObject, type Metadata, type ObjectRef } from '../helm/object.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { ApiError, hasStatus, ignoring, METADATA, METADATA_LIST } from '../kube/client.js';
import type { Kube, List } from '../kube/client.js';
import type { Discovery, Resource } from '../kube/discovery.js';
import { byName, isPathSegment, pathOf } from '../kube/paths.js';

export const CONCURRENCY = 16;
/** From this many objects of one kind and namespace, a listing is cheaper than reading each. */
const LIST_FROM = 3;
const CONFLICT_RETRIES = 5;

/** An object in the cluster. Its `ref` has a namespace exactly when the kind is namespaced. */
export interface Live {
  ref: ObjectRef;
  resource: Resource;
  object: KubeObject;
}

/** What became of one manifest entry. With no resource and no error, its kind is not installed. */
export interface Lookup<T extends ObjectRef> {
  entry: T;
  ref: ObjectRef;
  resource?: Resource;
  object?: KubeObject;
  error?: ApiError;
}

export function isLive<T extends ObjectRef>(lookup: Lookup<T>): lookup is Lookup<T> & Live {
  return lookup.object !== undefined;
}

export function collectionPath(resource: Resource, namespace?: string, name?: string): string {
  return pathOf(resource.apiVersion, resource.plural, namespace, name);
}

/** Reads and annotates objects of any kind. */
export class Objects {
  readonly #kube: Kube;
  readonly #discovery: Discovery;
  readonly #verb: 'get' | 'list';

  /** The server reads by `list` alone: `get` on every resource would also open `nodes/proxy` and `pods/exec`. */
  constructor(kube: Kube, discovery: Discovery, verb: 'get' | 'list') {
    this.#kube = kube;
    this.#discovery = discovery;
    this.#verb = verb;
  }

  /**
   * Finds a manifest's objects. Only their metadata is fetched, unless `whole` is set. A kind that cannot be
   * read, such as one whose conversion webhook is down, gets an error and does not hide the others.
   */
  async lookup<T extends ObjectRef>(
    entries: T[],
    target: string,
    { whole = false, signal }: { whole?: boolean; signal?: AbortSignal } = {},
  ): Promise<Lookup<T>[]> {
    const resolve = await this.#discovery.resolver(entries);
    const groups = new Map<string, { resource: Resource; members: Lookup<T>[] }>();
    const lookups = entries.map((entry): Lookup<T> => {
      const { apiVersion, kind, name, namespace = target } = entry;
      const resource = resolve(entry);
      const ref = { apiVersion, kind, name, namespace };
      if (!resource || resource instanceof ApiError) return { entry, ref, error: resource };
      const lookup = {
        entry,
        resource,
        ref: { ...ref, namespace: resource.namespaced ? namespace : undefined },
      };
      if (!name || !namespace || !isPathSegment(name) || !isPathSegment(namespace)) return lookup;
      const path = collectionPath(resource, lookup.ref.namespace);
      if (!groups.has(path)) groups.set(path, { resource, members: [] });
      groups.get(path)?.members.push(lookup);
      return lookup;
    });
    const limit = pLimit(CONCURRENCY);
    await Promise.all(
      Array.from(groups, async ([path, { resource, members }]) => {
        const left =
          members.length < LIST_FROM ? members : await limit(() => this.#fill(path, members, whole));
        await limit.map(left, async (member) => {
          signal?.throwIfAborted();
          try {
            member.object = await this.read(resource, member.ref, whole);
          } catch (error) {
            if (!(error instanceof ApiError)) throw error;
            member.error = error;
          }
        });
      }),
    );
    return lookups;
  }

  async read(
    resource: Resource,
    { namespace, name }: ObjectRef,
    whole = false,
  ): Promise<KubeObject | undefined> {
    if (this.#verb === 'get') {
      return this.#kube.find(collectionPath(resource, namespace, name), {
        accept: whole ? undefined : METADATA,
      });
    }
    const call = { query: { fieldSelector: byName(name) }, accept: whole ? undefined : METADATA_LIST };
    return (await this.#kube.find<List<KubeObject>>(collectionPath(resource, namespace), call))?.items?.[0];
  }

  async *list(
    resource: Resource,
    namespace?: string,
    labelSelector?: string,
    whole = false,
  ): AsyncGenerator<Live> {
    const { apiVersion, kind } = resource;
    const call = { query: { labelSelector }, accept: whole ? undefined : METADATA_LIST };
    for await (const object of this.#kube.list(collectionPath(resource, namespace), call)) {
      const { name = '', namespace: home } = object.metadata;
      yield { resource, object, ref: { apiVersion, kind, name, namespace: home } };
    }
  }

  /** Visits the objects of these kinds. A kind that cannot be listed does not hold up the rest; its error is returned. */
  async visit(
    kinds: Resource[],
    namespace: string | undefined,
    labelSelector: string,
    visitor: (live: Live) => Promise<void>,
  ): Promise<unknown[]> {
    const walk = async (resource: Resource): Promise<void> => {
      for await (const live of this.list(resource, namespace, labelSelector)) await visitor(live);
    };
    const limit = pLimit(8);
    const results = await Promise.allSettled(
      kinds.map((kind) => limit(walk, kind).catch(ignoring(403, 404, 405))),
    );
    return results.flatMap((result) => (result.status === 'rejected' ? [result.reason as unknown] : []));
  }

  /** Patches the object as it was judged. If it has changed, `decide` judges it again. */
  async amend(
    live: Live,
    decide: (metadata: Metadata) => Patch | Promise<Patch>,
    dryRun = false,
  ): Promise<boolean> {
    const path = collectionPath(live.resource, live.ref.namespace, live.ref.name);
    const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined };
    let object: KubeObject | undefined = live.object;
    for (let retries = CONFLICT_RETRIES; object; retries--) {
      const patch = await decide(object.metadata);
      if (!patch.length) return false;
      const body = [
        { op: 'replace', path: '/metadata/resourceVersion', value: object.metadata.resourceVersion },
        ...patch,
      ];
      try {
        await this.#kube.call('PATCH', path, {
          query,
          body,
          accept: METADATA,
          contentType: 'application/json-patch+json',
        });
        return true;
      } catch (error) {
        // A patch that no longer fits a changed object is answered with 422 before its version is compared.
        if (!hasStatus(error, 404, 409, 422) || !retries) throw error;
      }
      object = await this.read(live.resource, live.ref);
    }
    return false;
  }

  /** Fills members from one page, sized by the job. Gives back those that it could not settle. */
  async #fill<T extends ObjectRef>(path: string, members: Lookup<T>[], whole: boolean): Promise<Lookup<T>[]> {
    const call = {
      query: { limit: String(20 + 4 * members.length) },
      accept: whole ? undefined : METADATA_LIST,
    };
    let page: List<KubeObject> | undefined;
    try {
      page = await this.#kube.call<List<KubeObject>>('GET', path, call).catch(ignoring(400, 403, 404, 405));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // Reading them one by one would fail as well, and each failure could take the whole timeout.
      for (const member of members) member.error = error;
      return [];
    }
    const found = new Map(page?.items?.map((object) => [object.metadata.name, object]));
    for (const member of members) member.object = found.get(member.ref.name);
    return page && !page.metadata.continue ? [] : members.filter((member) => !member.object);
  }
}
