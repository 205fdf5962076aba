import { isNamespaceName, isReleaseName } from '../../policy/rules.js';
import { openContext, type CliContext } from './context.js';
import { valueOf, type Flag } from './helm-args.js';
import { chooseTarget, forTarget } from './target.js';

export interface CommonOptions {
  namespace?: string;
  output: 'table' | 'json';
  /** The options that choose the cluster and the identity, as Helm spells them. */
  target?: Flag[];
}

export function requireReleaseName(name: string): void {
  if (isReleaseName(name)) return;
  throw new Error(
    `"${String(name)}" is not a release name: it needs up to 53 lower-case letters, digits, dots or dashes`,
  );
}

/** Connects where Helm would, and as whom. `helmFlags` are those after `--`, which win over our own. */
export async function connect(options: CommonOptions, helmFlags: Flag[] = []): Promise<CliContext> {
  const namespace = valueOf(helmFlags, '--namespace') ?? options.namespace;
  if (namespace && !isNamespaceName(namespace))
    throw new Error(`"${String(namespace)}" is not a namespace name`);
  const target = chooseTarget([...(options.target ?? []), ...helmFlags], process.env);
  const asPlugin = process.env.HELM_PLUGIN_NAME === 'guard';
  return openContext({ ...target, namespace: namespace || undefined }, (line) =>
    forTarget(line, target, asPlugin),
  );
}
