import type { Owner } from '../../helm/ownership.js';
import { encodedIn, inflate, parsePayload } from '../../helm/payload.js';
import type { CliContext } from './context.js';
import { isSet, spell, type Flag, type FlagTable } from './helm-args.js';
import { askHelm, scratchFile } from './helm.js';
import { headsOf } from './open-operation.js';

/** These change how Helm prints or applies, or whom it asks, and not what it renders. */
const NOT_FOR_RENDERING =
  /^--(dry-run|output|output-dir|debug|hide-secret|validate|namespace|labels|take-ownership|server-side)$/;

/** An upgrade keeps the last values when asked to, and also when it is given none. */
async function reusedValues(
  release: Owner,
  flags: Flag[],
  cluster: CliContext,
): Promise<string[] | undefined> {
  const { records } = cluster;
  const [history] = headsOf(release.name, cluster);
  if (!history || history.head.status === 'uninstalled' || isSet(flags, '--replace')) return undefined;
  const asked = isSet(flags, '--reuse-values') || isSet(flags, '--reset-then-reuse-values');
  const given = flags.some(({ name }) => name === '--values' || name.startsWith('--set'));
  if (isSet(flags, '--reset-values') || (given && !asked)) return [];
  const { id, head } = history;
  const record = await records.whole(id, (records.index.lastDeployed(id) ?? head).revision);
  const config = record && parsePayload(inflate(encodedIn(id.driver, record))).config;
  return config ? ['--values', scratchFile(JSON.stringify(config))] : [];
}

/** Renders a chart as an install or upgrade of this release would, with this cluster's capabilities. */
export async function render(
  release: Owner,
  chart: string,
  flags: Flag[],
  known: FlagTable,
  cluster: CliContext,
): Promise<string> {
  const [version, kinds, reused] = await Promise.all([
    cluster.discovery.version(),
    cluster.discovery.all(),
    reusedValues(release, flags, cluster),
  ]);
  const apis = new Set(kinds.flat().flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]));
  const args = (...mode: string[]): string[] => [
    'template',
    `--namespace=${release.namespace}`,
    `--kube-version=${version}`,
    ...[...apis].map((api) => `--api-versions=${api}`),
    ...(reused ? ['--is-upgrade', ...reused] : []),
    ...spell(flags.filter(({ name }) => known.has(name) && !NOT_FOR_RENDERING.test(name))),
    ...mode,
    '--',
    release.name,
    chart,
  ];
  // Asking the server makes `lookup` work, but Helm 4 then fails on a kind whose CRD is not installed yet.
  const online = ['--dry-run=server', ...(known.has('--take-ownership') ? ['--take-ownership'] : [])];
  return askHelm(args(...online), await cluster.kube.connection.pluginToken()).catch(() => askHelm(args()));
}
