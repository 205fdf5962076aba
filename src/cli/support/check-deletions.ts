import {
  findListed,
  isKeptByPolicy,
  lists,
  toListed,
  type Contents,
  type Listed,
} from '../../helm/contents.js';
import type { ObjectRef } from '../../helm/object.js';
import { isAdoptedBy, ownerKey, ownerOf, type Owner } from '../../helm/ownership.js';
import { findAffectedReleases } from '../../cluster/affected-releases.js';
import { findChartReplaced } from '../../cluster/chart-change.js';
import type { Lookup } from '../../cluster/objects.js';
import type { Owners } from '../../cluster/owners.js';
import { prunedBy, REPLACE_WITH, type ChartReplaced } from '../../validators/chart-replaced.js';
import { hookEventsOf } from '../../lock/object-requests.js';
import { outlivesPruning } from '../../validators/object-removal.js';
import { loadRecords, visibleOwners } from './context.js';
import { isSet } from './helm-args.js';
import type { Input } from './manifest-input.js';
import { labelOf } from './plan.js';
import type { Planned } from './read-plan.js';

/** An existing object that the release's manifest is about to lose. */
export interface Dropped {
  ref: ObjectRef;
  status: 'deleted' | 'kept';
  owner?: Owner;
  note: string;
}

function manifestOf({ release, objects }: Input, chart = ''): Pick<Contents, 'chart' | 'target' | 'objects'> {
  return { chart, target: release.namespace, objects: objects.map(toListed) };
}

/** Whether the upgrade makes the object anew as a hook that is meant to stay. */
function becomesHook(ref: ObjectRef, { hooks, release, rendered }: Input): boolean {
  const entries = hooks.map((hook) => ({ ...toListed(hook), metadata: hook.metadata }));
  const metadata = findListed(entries, release.namespace, ref)?.metadata;
  if (!metadata || isSet(rendered?.flags ?? [], '--no-hooks')) return false;
  const deletedAfterRun = /hook-succeeded/i.test(metadata.annotations?.['helm.sh/hook-delete-policy'] ?? '');
  return outlivesPruning({ events: hookEventsOf(metadata) ?? [], deletedAfterRun }, 'upgrade');
}

async function fateOf(
  { ref, object }: Lookup<Listed>,
  input: Input,
  owners: Owners,
  wasDeployed: boolean,
  enforcing: () => Promise<boolean>,
): Promise<Dropped> {
  const { cluster, release } = input;
  const owner = ownerOf(object?.metadata);
  const kept = (note: string): Dropped => ({ ref, status: 'kept', owner, note });
  if (!object) return { ref, status: 'deleted', note: 'not in the chart any more; it could not be read' };
  if (isKeptByPolicy(object.metadata))
    return kept('not in the chart any more, but its resource policy keeps it');
  if (becomesHook(ref, input) && (await enforcing()))
    return kept('it is a hook now, so Helm replaces it and helm-guard keeps the new one');
  if (ref.kind === 'Namespace') await loadRecords(cluster, ref.name);
  const affected = await findAffectedReleases(ref, object.metadata, [release], cluster, owners);
  const others = [affected.owner ?? [], affected.dependents].flat().map(ownerKey).join(', ');
  if ((others || (!wasDeployed && isAdoptedBy(object.metadata, release))) && (await enforcing()))
    return kept(
      `helm-guard keeps it: it ${others ? `${affected.owner ? 'belongs to' : 'is needed by'} ${others}` : 'was adopted'}`,
    );
  return { ref, status: 'deleted', owner, note: 'not in the chart any more, so the upgrade deletes it' };
}

/** What becomes of the objects that an upgrade drops. */
export async function checkDropped(
  input: Input,
  { current, history }: Planned,
  enforcing: () => Promise<boolean>,
): Promise<Dropped[]> {
  if (!current || !history) return [];
  const { cluster } = input;
  const { records } = cluster;
  // An upgrade reads the resource policy from the live object, and not from the manifest.
  const objects = current.objects.map((entry) => ({ ...entry, kept: undefined }));
  const [lookups, deployed] = await Promise.all([
    cluster.objects.lookup(prunedBy({ ...current, objects }, manifestOf(input)), current.target),
    records.contents(history.id, records.history(history.id, history.head).deployed),
  ]);
  const owners = visibleOwners(cluster, () => undefined);
  return Promise.all(
    lookups
      .filter(({ object, error }) => object ?? error)
      .map((lookup) => fateOf(lookup, input, owners, lists(deployed, lookup.ref), enforcing)),
  );
}

/** The webhook's finding, if an upgrade to this chart would replace the release's own unconfirmed. */
export async function checkChart(
  input: Input,
  { upgrades, history }: Planned,
  chart: string,
): Promise<ChartReplaced | undefined> {
  if (!upgrades || !history) return undefined;
  const { records } = input.cluster;
  const inherited = (await records.open(history.id, history.head))?.labels[REPLACE_WITH];
  const label = labelOf(input.rendered?.flags ?? [], REPLACE_WITH, inherited);
  return findChartReplaced(records, history.id, history.head, manifestOf(input, chart), label);
}
