import { DRIVERS, RECORD_SELECTOR } from '../../helm/record.js';
import { ON_THIS_THREAD } from '../../helm/tasks.js';
import { INSTALLATION } from '../../policy/settings.js';
import { hasStatus, ignoring, Kube, METADATA_LIST } from '../../kube/client.js';
import { openCluster, type Cluster } from '../../cluster/cluster.js';
import { Connection, type ClusterChoice } from '../../kube/connection.js';
import { Owners } from '../../cluster/owners.js';
import type { History } from '../../cluster/record-index.js';
import { pathOf } from '../../kube/paths.js';
import { readWebhookConfigurations, type WebhookConfiguration } from '../../cluster/configurations.js';

const API_TIMEOUT = 20_000;

/** The cluster as one command sees it, with its caller's credentials and no watches. */
export interface CliContext extends Cluster {
  namespace: string;
  /** Adapts a command to this cluster and identity. Every command that is printed goes through it once. */
  suggest: (command: string) => string;
  /** helm-guard's own namespace, if it is installed and the caller may know. */
  home?: string;
  /** Absent if the caller may not read them. */
  configurations?: WebhookConfiguration[];
}

export async function openContext(
  choice: ClusterChoice & { namespace?: string },
  suggest: CliContext['suggest'],
): Promise<CliContext> {
  const kube = new Kube(new Connection(choice, process.env), API_TIMEOUT);
  const configurations = await readWebhookConfigurations(kube).catch(ignoring(403));
  const home = configurations?.[0]?.metadata.annotations?.['helm-guard.io/namespace'];
  // The server reports bad settings. A command goes on with the defaults.
  const cluster = openCluster(kube, { home, tasks: ON_THIS_THREAD, privileged: false });
  const settings =
    home && (await kube.find(pathOf('v1', 'configmaps', home, INSTALLATION)).catch(ignoring(403)));
  if (settings) cluster.policies.stored.put(settings);
  return {
    ...cluster,
    home,
    configurations,
    suggest,
    namespace: choice.namespace ?? kube.connection.namespace,
  };
}

/** Reads records into the index. Gives the drivers whose records the caller may not list. */
export async function loadRecords(
  { kube, records }: Cluster,
  namespace?: string,
  name?: string,
): Promise<string[]> {
  const call = {
    query: { labelSelector: RECORD_SELECTOR + (name ? `,name=${name}` : '') },
    accept: METADATA_LIST,
  };
  const hidden = await Promise.all(
    DRIVERS.map(async (driver) => {
      const sink = records.index.sink(driver);
      try {
        for await (const record of kube.list(pathOf('v1', driver, namespace), call)) sink.put(record);
        return [];
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        return [driver];
      }
    }),
  );
  return hidden.flat();
}

/** The histories to work on: a namespace's or the cluster's, or those of one release, which must exist. */
export async function loadHistories(
  cluster: Cluster,
  namespace: string | undefined,
  name?: string,
): Promise<{ histories: History[]; hidden: string[] }> {
  const hidden = await loadRecords(cluster, namespace, name);
  const histories = cluster.records.index
    .all()
    .filter(({ id }) => id.namespace === (namespace ?? id.namespace) && id.name === (name ?? id.name));
  const where = namespace ?? 'any namespace';
  if (hidden.includes('secrets') && !histories.length)
    throw new Error(`you may not list Secrets in ${namespace ?? 'all namespaces'}`);
  if (name && !histories.length) throw new Error(`there is no release ${name} in ${where}`);
  return { histories, hidden };
}

/** Finds owners in every namespace or, for a caller who may not look there, in their own. */
export function visibleOwners(cluster: Cluster, onNarrowed: () => void): Owners {
  const everywhere = new Map<string, Promise<string[]>>();
  return new Owners(cluster.records, async ({ namespace, name }) => {
    const hidden = everywhere.get(name) ?? loadRecords(cluster, undefined, name);
    everywhere.set(name, hidden);
    if (!(await hidden).length) return true;
    onNarrowed();
    return !(await loadRecords(cluster, namespace, name)).length;
  });
}
