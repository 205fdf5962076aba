import { ignoring } from '../../src/kube/client.js';
import { pathOf } from '../../src/kube/paths.js';
import type { Ref, Space } from './space.js';

/** A pod that exists only in the API server, with a user that bears its token. */
export class Pod {
  user = '';
  readonly #space: Space;
  readonly #ref: Ref;
  readonly #restarts: Record<string, number> = { main: 0, sidecar: 0 };

  constructor(space: Space, name: string) {
    this.#space = space;
    this.#ref = { apiVersion: 'v1', kind: 'Pod', metadata: { name } };
  }

  /** With `initializing`, its status still shows an init container. */
  static async start(space: Space, name: string, initializing = false): Promise<Pod> {
    const pod = new Pod(space, name);
    const { client } = space;
    await space
      .create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'deployer' } })
      .catch(ignoring(409));
    const body = {
      metadata: { name: `deployer-${space.name}` },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace: space.name }],
    };
    const bindings = pathOf('rbac.authorization.k8s.io/v1', 'clusterrolebindings');
    await client.api.call('POST', bindings, { body }).catch(ignoring(409));
    const containers = Object.keys(pod.#restarts).map((container) => ({ name: container, image: 'helm' }));
    const initContainers = initializing ? [{ name: 'init', image: 'init' }] : [];
    await space.create({
      ...pod.#ref,
      spec: { serviceAccountName: 'deployer', containers, initContainers },
    } as Ref);
    await (initializing ? pod.showInit({ running: {} }) : pod.restart());
    const token = await client.token(space.name, 'deployer', { kind: 'Pod', name });
    pod.user = client.addUser(`${space.name}-${name}`, token);
    return pod;
  }

  async restart(...containers: string[]): Promise<void> {
    for (const container of containers) this.#restarts[container]!++;
    const containerStatuses = Object.entries(this.#restarts).map(([name, restartCount]) => ({
      name,
      restartCount,
      image: 'helm',
      imageID: '',
      ready: true,
      state: { running: {} },
    }));
    await this.#space.patch(this.#ref, { status: { phase: 'Running', containerStatuses } }, '/status');
  }

  async showInit(state: object): Promise<void> {
    const initContainerStatuses = [
      { name: 'init', restartCount: 0, image: 'init', imageID: '', ready: false, state },
    ];
    await this.#space.patch(this.#ref, { status: { initContainerStatuses } }, '/status');
  }

  async fail(): Promise<void> {
    await this.#space.patch(this.#ref, { status: { phase: 'Failed' } }, '/status');
  }

  async remove(): Promise<void> {
    await this.#space.remove(this.#ref);
  }
}
