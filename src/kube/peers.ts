import { LRUCache } from 'lru-cache';
import type { KubeObject } from '../helm/object.js';
import { METADATA_LIST, type Kube, type List } from './client.js';
import { pathOf } from './paths.js';

/** Addresses are reused, and a new pod's shows in its status only a moment after the pod can use it. */
const RECHECK = 30_000;
const LOOKUP_TIMEOUT = 1500;

/** Says which pods a connection could come from. A known address is answered at once, and rechecked behind. */
export class Peers {
  readonly #namespaces: LRUCache<string, string[]>;

  constructor(kube: Kube) {
    this.#namespaces = new LRUCache({
      max: 1000,
      ttl: RECHECK,
      allowStale: true,
      noDeleteOnFetchRejection: true,
      fetchMethod: async (address) => {
        const fieldSelector = `status.podIP=${address},spec.hostNetwork=false,status.phase!=Succeeded,status.phase!=Failed`;
        // Version 0 is served from the API server's cache.
        const call = {
          query: { fieldSelector, resourceVersion: '0' },
          accept: METADATA_LIST,
          timeout: LOOKUP_TIMEOUT,
        };
        const { items } = await kube.call<List<KubeObject>>('GET', pathOf('v1', 'pods'), call);
        return (items ?? []).map(({ metadata }) => metadata.namespace ?? '');
      },
    });
  }

  /** The namespaces of the pods with this address. None for a node or a host outside the cluster. */
  namespacesOf(address: string): Promise<string[]> {
    return this.#namespaces.forceFetch(address.replace(/^::ffff:/, ''));
  }
}
