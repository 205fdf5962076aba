import { pathOf } from '../../src/kube/paths.js';
import { ControlPlane } from '../harness/control-plane.js';
import { Guard, type GuardOptions } from '../harness/guard.js';
import { until } from '../harness/processes.js';
import { writeChart } from './chart.js';
import { Proxy } from './proxy.js';
import { IDENTITIES, type Identity } from './scenario.js';

/** The user whose kubeconfig points at the proxy. */
export const PROXIED = 'proxied';

export interface Cluster {
  plane: ControlPlane;
  guard?: Guard;
  proxy: Proxy;
  chart: string;
  tokens: Map<Identity, string>;
}

export interface Clusters {
  guarded: Cluster;
  plain: Cluster;
}

/** Service accounts, because the API server treats members of `system:masters` specially. */
async function createAccounts({ client }: ControlPlane): Promise<Map<Identity, string>> {
  const tokens = new Map<Identity, string>();
  await until('the default namespace', () => client.api.find(pathOf('v1', 'namespaces', '', 'default')));
  for (const name of IDENTITIES) {
    const metadata = { name };
    const subjects = [{ kind: 'ServiceAccount', name, namespace: 'default' }];
    await client.api.call('POST', pathOf('v1', 'serviceaccounts', 'default'), { body: { metadata } });
    await client.api.call('POST', pathOf('rbac.authorization.k8s.io/v1', 'clusterrolebindings'), {
      body: { metadata, subjects, roleRef: { kind: 'ClusterRole', name: 'cluster-admin' } },
    });
    const token = await client.token('default', name);
    const api = client.apiAs(client.addUser(`account-${name}`, token));
    await until('the role binding', () => api.call('GET', pathOf('v1', 'secrets', 'default')));
    tokens.set(name, token);
  }
  return tokens;
}

async function startCluster(guardOptions?: GuardOptions): Promise<Cluster> {
  const plane = await ControlPlane.start({ controllers: false });
  const guard = guardOptions && (await Guard.start(plane.client, guardOptions));
  const proxy = new Proxy(plane);
  plane.client.addUser(PROXIED, 'replaced by each command', await proxy.listen());
  return { plane, guard, proxy, chart: writeChart(plane.dir), tokens: await createAccounts(plane) };
}

export async function startClusters(guardOptions: GuardOptions = {}): Promise<Clusters> {
  const [guarded, plain] = await Promise.all([startCluster(guardOptions), startCluster()]);
  return { guarded, plain };
}

export async function stopClusters({ guarded, plain }: Clusters): Promise<void> {
  for (const { plane, guard, proxy } of [guarded, plain]) {
    proxy.stop();
    await guard?.stop();
    await plane.stop();
  }
}
