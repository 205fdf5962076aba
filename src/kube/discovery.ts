import { groupKind, groupOf, type ObjectRef } from '../helm/object.js';
import { ApiError, type Kube } from './client.js';
import { sharedRead } from './shared-read.js';

export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

export type Kind = Pick<Resource, 'apiVersion' | 'plural'>;

interface Group {
  metadata: { name?: string };
  versions: {
    version: string;
    freshness?: string;
    resources?: { resource: string; responseKind?: { kind?: string }; scope: string; verbs?: string[] }[];
  }[];
}

interface Catalog {
  /** By kind and group, the preferred version first. */
  kinds: Map<string, Resource[]>;
  unavailable: Set<string>;
}

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

/** The name that RBAC and kubectl use, such as `deployments.apps`. */
export function resourceName({ apiVersion, plural }: Kind): string {
  return groupKind({ apiVersion, kind: plural });
}

function toCatalog(groups: Group[]): Catalog {
  const catalog: Catalog = { kinds: new Map(), unavailable: new Set() };
  for (const { metadata, versions } of groups) {
    for (const { version, freshness, resources = [] } of versions) {
      const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
      if (freshness === 'Stale') catalog.unavailable.add(groupOf(apiVersion));
      for (const { resource: plural, responseKind, scope, verbs = [] } of resources) {
        const resource = {
          apiVersion,
          kind: responseKind?.kind ?? '',
          plural,
          namespaced: scope === 'Namespaced',
          verbs,
        };
        catalog.kinds.set(groupKind(resource), [...(catalog.kinds.get(groupKind(resource)) ?? []), resource]);
      }
    }
  }
  return catalog;
}

/** Maps kinds to resources. It asks the API server again only when it meets a kind that it lacks. */
export class Discovery {
  #catalog: Catalog = toCatalog([]);
  readonly #refresh: () => Promise<Catalog>;

  readonly version: () => Promise<string>;

  constructor(kube: Kube) {
    this.version = async (): Promise<string> =>
      (await kube.call<{ gitVersion: string }>('GET', '/version')).gitVersion;
    const fetch = (path: string): Promise<{ items: Group[] }> =>
      kube.call('GET', path, { accept: AGGREGATED });
    this.#refresh = sharedRead(async () => {
      const lists = await Promise.all([fetch('/api'), fetch('/apis')]);
      return (this.#catalog = toCatalog(lists.flatMap((list) => list.items)));
    });
  }

  /** A resolver for these kinds. It gives nothing for a kind that is not installed. */
  async resolver(refs: ObjectRef[]): Promise<(ref: ObjectRef) => Resource | ApiError | undefined> {
    const known = refs.every((ref) =>
      this.#catalog.kinds.get(groupKind(ref))?.some((r) => r.apiVersion === ref.apiVersion),
    );
    const { kinds, unavailable } = known ? this.#catalog : await this.#refresh();
    return (ref) => {
      const versions = kinds.get(groupKind(ref));
      const group = groupOf(ref.apiVersion);
      if (!versions && unavailable.has(group))
        return new ApiError(503, `the API group ${group} is unavailable`);
      return versions?.find((resource) => resource.apiVersion === ref.apiVersion) ?? versions?.[0];
    };
  }

  /** Every served version of every kind, read afresh. */
  async all(): Promise<Resource[][]> {
    return [...(await this.#refresh()).kinds.values()];
  }

  /** The kinds that can hold a release's objects, in their preferred versions. */
  async stored(): Promise<Resource[]> {
    const preferred = (await this.all()).flatMap((versions) => versions.slice(0, 1));
    return preferred.filter(({ verbs }) => verbs.includes('list') && verbs.includes('patch'));
  }
}
