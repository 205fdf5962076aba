import pLimit from 'p-limit';
import { guardCommand } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { operationOf, releaseKey, type ReleaseId } from '../helm/record.js';
import { ignoring, METADATA_LIST } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { readLockEvents } from '../cluster/lock-events.js';
import { CONCURRENCY } from '../cluster/objects.js';
import { situationOf } from '../cluster/situation.js';
import { NO_LOCK, type Lock } from '../lock/state.js';
import { loadRecords, type CliContext } from './support/context.js';
import { openOperation } from './support/open-operation.js';
import { connect, requireReleaseName, type CommonOptions } from './support/options.js';
import { FINDINGS, FINE, print, printJson, printTable, withProgress, type Cell } from './support/output.js';
import { statusOf, type Facts, type Status } from './support/release-status.js';

type Locks = Map<string, { id: ReleaseId; lock: Lock }>;

/** The locks in scope: from their Leases or, for a caller who may not read those, from their Events. */
async function readLocks(
  { leases, kube, home }: CliContext,
  namespace?: string,
  name?: string,
): Promise<Locks> {
  const stored = home ? await leases.all().catch(ignoring(403)) : undefined;
  const locks = stored ?? (await readLockEvents(kube, namespace).catch(ignoring(403))) ?? [];
  const inScope = locks.filter(
    ({ id }) => id.namespace === (namespace ?? id.namespace) && id.name === (name ?? id.name),
  );
  return new Map(inScope.map((found) => [releaseKey(found.id), found]));
}

/** One read for all the namespaces, in place of one for each release. */
async function loadPolicies({ kube, policies }: CliContext, namespace: string | undefined): Promise<void> {
  if (namespace) {
    const metadata = await policies.metadataOf(namespace);
    if (!metadata) throw new Error(`there is no namespace ${namespace}`);
    return policies.namespaces.put({ metadata });
  }
  for await (const found of kube.list(pathOf('v1', 'namespaces'), { accept: METADATA_LIST }))
    policies.namespaces.put(found);
}

async function factsOf(
  id: ReleaseId,
  locks: Locks,
  recordsHidden: boolean,
  cluster: CliContext,
): Promise<Facts> {
  const { records, policies } = cluster;
  const [head, { lock: stored = NO_LOCK } = {}] = [records.cachedHead(id), locks.get(releaseKey(id))];
  const { lock } = recordsHidden
    ? { lock: stored }
    : await situationOf(records, { id, lock: stored }, head, Date.now());
  const open = head && operationOf(head.status) ? await openOperation(id, head, cluster) : undefined;
  return { id, head, lock, open, policy: policies.cached(id.namespace) };
}

/** The releases that have records or a lock. Finding none is an error if that may only mean that they are hidden. */
function releasesIn(
  { records }: CliContext,
  locks: Locks,
  recordsHidden: boolean,
  { namespace, name }: { namespace?: string; name?: string },
): ReleaseId[] {
  const ids = new Map([...records.index.all(), ...locks.values()].map(({ id }) => [releaseKey(id), id]));
  if (recordsHidden && !ids.size)
    throw new Error(
      `you may not list Secrets in ${namespace ?? 'all namespaces'}, and no Event there shows a lock`,
    );
  if (name && !ids.size) throw new Error(`there is no release ${name} in ${namespace ?? 'any namespace'}`);
  return [...ids.values()];
}

function stateCell({ state }: Status): Cell {
  return { text: state, colour: ({ free: 'green', busy: 'yellow', stuck: 'red' } as const)[state] };
}

function printOne(found: Status): void {
  const { release, revision, holder, life, waitsFor, recovery } = found;
  const rows: [string, Cell | undefined][] = [
    ['Revision', revision === undefined ? undefined : `${revision}, ${found.status}`],
    ['Lock', stateCell(found)],
    ['Held by', holder],
    ['Evidence', life],
    ['Waits for', waitsFor],
    ['Recovery', recovery],
    ...found.fenced.map((text): [string, string] => ['Fenced', text]),
    ...found.protectedBy.map((text): [string, string] => ['Protected', text]),
  ];
  printTable(
    ['Release', ownerKey(release)],
    rows.flatMap(([label, cell]) => (cell ? [[label, cell]] : [])),
  );
  print(found.next.flatMap(({ when, command }) => ['', `${when}:`, `  ${command}`]));
}

function printMany(all: Status[], { suggest }: CliContext): void {
  const notable = all.filter(
    ({ state, fenced, protectedBy }) => state !== 'free' || fenced.length || protectedBy.length,
  );
  const rows = notable.map((found) => {
    const { release, holder, life, recovery, fenced, protectedBy } = found;
    const details = [
      holder,
      life,
      recovery && `recovery: ${recovery}`,
      ...fenced.map((text) => `fenced: ${text}`),
      ...protectedBy,
    ];
    return [ownerKey(release), stateCell(found), details.filter(Boolean).join('; ')];
  });
  if (rows.length) printTable(['RELEASE', 'LOCK', 'DETAIL'], rows);
  print([
    `${all.length - notable.length} of ${all.length} release(s) are free, with no fence or protection.`,
  ]);
  const held = notable.find(({ state }) => state !== 'free');
  if (held) print(['For one release in full:', `  ${suggest(guardCommand('status', held.release))}`]);
}

export async function status(
  name: string | undefined,
  options: CommonOptions & { allNamespaces?: boolean },
): Promise<number> {
  if (name !== undefined) requireReleaseName(name);
  const cluster = await connect(options);
  const { policies, configurations, suggest } = cluster;
  const namespace = options.allNamespaces ? undefined : cluster.namespace;
  const [hidden, locks, policyRead] = await withProgress(
    'Reading',
    Promise.all([
      loadRecords(cluster, namespace, name),
      readLocks(cluster, namespace, name),
      loadPolicies(cluster, namespace).then(() => true, ignoring(403)),
    ]),
  );
  const recordsHidden = hidden.includes('secrets');
  const ids = releasesIn(cluster, locks, recordsHidden, { namespace, name });

  const installation = { absent: configurations?.length === 0, settings: policies.settings };
  const all = await pLimit(CONCURRENCY).map(ids, async (id) => {
    const found = statusOf(await factsOf(id, locks, recordsHidden, cluster), installation, Date.now());
    return { ...found, next: found.next.map(({ when, command }) => ({ when, command: suggest(command) })) };
  });
  all.sort((a, b) => ownerKey(a.release).localeCompare(ownerKey(b.release)));

  if (options.output === 'json') printJson({ releases: all });
  else if (name && all.length === 1 && all[0]) printOne(all[0]);
  else printMany(all, cluster);
  const unread = [
    ...(recordsHidden ? ["the releases' records, so this is what the Events show"] : []),
    ...(policyRead ? [] : ["the namespace's labels, so its protection and timing are not shown"]),
  ];
  print(
    unread.map((what) => `helm-guard: you may not read ${what}`),
    process.stderr,
  );
  return all.some(({ state }) => state === 'stuck') ? FINDINGS : FINE;
}
