import { delimiter } from 'node:path';
import type { ClusterChoice } from '../../kube/connection.js';
import { openContext, type CliContext } from './context.js';
import { isNamespaceName, isReleaseName } from '../../policy/rules.js';

export interface CommonOptions extends ClusterChoice {
  namespace?: string;
  output: 'table' | 'json';
}

export function requireReleaseName(name: string): void {
  if (isReleaseName(name)) return;
  throw new Error(
    `"${String(name)}" is not a release name: it needs up to 53 lower-case letters, digits, dots or dashes`,
  );
}

export async function connect({ kubeconfig, context, namespace }: CommonOptions): Promise<CliContext> {
  if (namespace && !isNamespaceName(namespace))
    throw new Error(`"${String(namespace)}" is not a namespace name`);
  // Helm would go where these say, and we would judge another cluster.
  const override = ['HELM_KUBEAPISERVER', 'HELM_KUBETOKEN'].find((name) => process.env[name]);
  if (override)
    throw new Error(`${override} is not supported; put the server and credentials in a kubeconfig`);
  return openContext({ kubeconfig, context: context || undefined, namespace: namespace || undefined });
}

/** The flags that send a suggested command to the same cluster. */
export function clusterFlags({ kubeconfig: given, context }: ClusterChoice): string[] {
  // Helm passes its --kubeconfig to a plugin in the environment.
  const passed = process.env.HELM_PLUGIN_NAME && process.env.KUBECONFIG;
  const kubeconfig = given ?? (passed?.includes(delimiter) ? undefined : passed);
  return [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? ['--context', context] : [])];
}
