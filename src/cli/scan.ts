import pLimit from 'p-limit';
import { inWorkingOrder } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import { ignoring } from '../kube/client.js';
import { CONCURRENCY } from '../cluster/objects.js';
import { Owners } from '../cluster/owners.js';
import { loadHistories, visibleOwners } from './support/context.js';
import { connect, requireReleaseName, type CommonOptions } from './support/options.js';
import {
  COULD_NOT_RUN,
  FINDINGS,
  FINE,
  print,
  printJson,
  printTable,
  withProgress,
} from './support/output.js';
import { findLeftovers, type Leftover } from './support/leftovers.js';
import { scanHistory, type Issue } from './support/scan-history.js';
import type { Claimant } from './support/scan-listed.js';
import { scanObjects } from './support/scan-objects.js';

function printIssues(issues: Issue[], releases: number): void {
  if (!issues.length) return print([`Nothing found in ${releases} release(s).`]);
  const rows = issues.map(({ release, problem, detail }) => [
    ownerKey(release),
    { text: problem, colour: problem === 'busy' ? ('yellow' as const) : ('red' as const) },
    detail,
  ]);
  printTable(['RELEASE', 'PROBLEM', 'DETAIL'], rows);
  const fixes = inWorkingOrder(issues.flatMap(({ fix }) => fix ?? []));
  print(['', `${issues.length} finding(s) in ${releases} release(s).`]);
  if (fixes.length) print(['Next steps:', ...fixes.map((fix) => `  ${fix}`)]);
}

export async function scan(
  name: string | undefined,
  options: CommonOptions & { allNamespaces?: boolean },
): Promise<number> {
  if (name !== undefined) requireReleaseName(name);
  const cluster = await connect(options);
  const { records } = cluster;
  const namespace = options.allNamespaces ? undefined : cluster.namespace;
  const { histories, hidden } = await withProgress(
    'Listing records',
    loadHistories(cluster, namespace, name),
  );
  const missing =
    namespace && (await cluster.policies.metadataOf(namespace).then((found) => !found, ignoring(403)));
  if (missing) throw new Error(`there is no namespace ${namespace}`);
  let narrowed = false;
  const owners =
    namespace || name
      ? visibleOwners(cluster, () => (narrowed = true))
      : new Owners(records, async () => !hidden.length);
  // The scanned releases are in the index already, so finding them takes no further listing.
  const loaded = namespace || name ? new Owners(records, async () => true) : owners;

  const claimants: Claimant[] = [];
  const ofHistories = pLimit(CONCURRENCY).map(histories, async (history) => {
    const issues = await scanHistory(history, cluster);
    const { id, head } = history;
    const release = { namespace: (await records.contents(id, head))?.target ?? id.namespace, name: id.name };
    const installed = head.status === 'uninstalled' ? 'gone' : await loaded.locate(release);
    if (typeof installed !== 'string') claimants.push({ id, release, installed });
    return issues;
  });
  const found = (await withProgress(`Reading ${histories.length} releases`, ofHistories)).flat();
  const leftovers = new Map<string, Promise<Leftover[]>>();
  const leftoversOf = (id: ReleaseId): Promise<Leftover[]> => {
    const search = leftovers.get(releaseKey(id)) ?? findLeftovers(id, cluster);
    leftovers.set(releaseKey(id), search);
    return search;
  };
  const scope = { namespace, name, owners, leftoversOf, narrowed: (): boolean => narrowed };
  const objects = await withProgress('Listing objects', scanObjects(claimants, scope, cluster));
  const issues = [...found, ...objects.issues]
    .map((issue) => ({ ...issue, fix: issue.fix && cluster.suggest(issue.fix) }))
    .toSorted(
      (a, b) => ownerKey(a.release).localeCompare(ownerKey(b.release)) || a.detail.localeCompare(b.detail),
    );
  const unchecked = [...new Set([...hidden, ...objects.unchecked])].toSorted();

  if (options.output === 'json') printJson({ releases: histories.length, findings: issues, unchecked });
  else printIssues(issues, histories.length);
  if (unchecked.length)
    print([`helm-guard: this scan is incomplete; could not read ${unchecked.join(', ')}`], process.stderr);
  if (issues.some(({ problem }) => problem !== 'busy')) return FINDINGS;
  return unchecked.length ? COULD_NOT_RUN : FINE;
}
