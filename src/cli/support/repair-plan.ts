import { bypassCommand, guardCommand } from '../../findings/commands.js';
import { describeObject, type ObjectRef } from '../../helm/object.js';
import { ownerKey, ownerOf, sameOwner } from '../../helm/ownership.js';
import { asRevision, type ManifestChange } from '../../helm/rewrite.js';
import { pathOf } from '../../kube/paths.js';
import { collectionPath, type Lookup } from '../../cluster/objects.js';
import type { History } from '../../cluster/record-index.js';
import { hasStatus, ignoring } from '../../kube/client.js';
import { visibleOwners, type CliContext } from './context.js';
import { findLeftovers, type Leftover } from './leftovers.js';
import { describeOperation, openOperation, unlockOperation } from './open-operation.js';
import { describeLiveState, readLiveState, revisionToKeep } from './scan-deployed.js';
import { isUnserved } from './scan-listed.js';

/** One thing that is wrong, and what `repair` does about it. */
export type Step =
  | { action: 'mend' | 'delete'; detail: string; apply: () => Promise<unknown> }
  /** `leave` is on purpose. With `cannot`, the release needs a person. */
  | { action: 'leave' | 'cannot'; detail: string };

function changedMeanwhile(): never {
  throw new Error('the release changed meanwhile; run this again');
}

/** A plan holds only for the history that it was made from, and a prompt may have waited for long. */
async function requireSameHead({ id, head }: History, { records }: CliContext): Promise<void> {
  const now = await records.listHead(id);
  if (now?.uid !== head.uid || now.status !== head.status) changedMeanwhile();
}

async function planUnlock({ id, head }: History, cluster: CliContext): Promise<Step[]> {
  const open = await openOperation(id, head, cluster);
  if (!open) return [];
  if (!open.verdict.dead)
    return [
      {
        action: 'cannot',
        detail: `it is busy with ${describeOperation(open)}; see: ${cluster.suggest(guardCommand('status', id))}`,
      },
    ];
  if (open.controller)
    return [
      {
        action: 'cannot',
        detail: `its dead operation is left to ${open.controller}; if that will not retry: ${cluster.suggest(bypassCommand(id, head.revision))}`,
      },
    ];
  const apply = async (): Promise<unknown> =>
    (await unlockOperation(open, cluster)).result === 'unlocked' || changedMeanwhile();
  return [{ action: 'mend', detail: `mark revision ${head.revision} failed: ${open.verdict.reason}`, apply }];
}

async function planDeployed(
  { id, head, deployed, revisions }: History,
  cluster: CliContext,
): Promise<Step[]> {
  if (deployed.size < 2) return [];
  const { records, kube } = cluster;
  const numbers = [...deployed].toSorted((a, b) => a - b);
  const live = await readLiveState(id, numbers, cluster);
  const keep = revisionToKeep(live);
  const found = `revisions ${numbers.join(', ')} are all deployed, and ${describeLiveState(live)}`;
  if (!keep) return [{ action: 'cannot', detail: `${found}; roll back to the one that you want` }];
  // `helm list` hides a release whose latest revision is superseded, so the live one is repeated above it.
  const repeated = head.status === 'deployed' && keep !== head.revision ? head.revision + 1 : undefined;
  const superseded = numbers.filter((number) => repeated || number !== keep);
  const apply = async (): Promise<void> => {
    if (repeated) {
      const record = (await records.whole(id, keep)) ?? changedMeanwhile();
      const body = asRevision(id, record, repeated, `Repaired by helm-guard: the same as revision ${keep}`);
      await kube.call('POST', pathOf('v1', id.driver, id.namespace), { body });
    }
    for (const revision of superseded.flatMap((number) => revisions.get(number) ?? []))
      if (!(await records.setStatus(id, revision, 'superseded'))) changedMeanwhile();
  };
  const copy = repeated ? `repeat revision ${keep} as ${repeated}, and ` : '';
  return [{ action: 'mend', detail: `${copy}mark ${superseded.join(', ')} superseded: ${found}`, apply }];
}

/** Objects in the stored manifests that stop Helm: of a kind that is gone, or owned by another release. */
async function planManifests({ id, head }: History, cluster: CliContext): Promise<Step[]> {
  const { records, objects } = cluster;
  const contents = await records.contents(id, records.index.lastDeployed(id) ?? head);
  if (!contents || head.status === 'uninstalled') return [];
  const owners = visibleOwners(cluster, () => undefined);
  const edit = (ref: ObjectRef, detail: string, change: ManifestChange): Step => ({
    action: 'mend',
    detail: `${detail}; change your chart too`,
    apply: async () => {
      if (!(await records.changeManifests(id, [ref], change)).length)
        throw new Error(`${describeObject(ref)} could not be changed in the stored manifests`);
    },
  });
  const commentOut = (ref: ObjectRef, note: string): Step =>
    edit(ref, `comment ${describeObject(ref)} out of the stored manifests, because ${note}`, {
      action: 'comment-out',
      note,
    });
  const stepFor = async (lookup: Lookup<ObjectRef>): Promise<Step[]> => {
    const { ref, resource, object } = lookup;
    if (isUnserved(lookup) && !resource) return [commentOut(ref, 'its kind is no longer served')];
    if (isUnserved(lookup) && resource) {
      const { apiVersion } = resource;
      const detail = `list ${describeObject(ref)} as ${apiVersion} in the stored manifests, because ${ref.apiVersion} is no longer served`;
      return [edit(ref, detail, { action: 'set-api-version', apiVersion })];
    }
    const owner = ownerOf(object?.metadata);
    const foreign = owner && !sameOwner(owner, { namespace: contents.target, name: id.name });
    return foreign && (await owners.holds(owner, ref)) === 'owned'
      ? [commentOut(ref, `it belongs to release ${ownerKey(owner)}`)]
      : [];
  };
  return (await Promise.all((await objects.lookup(contents.objects, contents.target)).map(stepFor))).flat();
}

function planLeftover({ ref, resource, object, revision, stays }: Leftover, { kube }: CliContext): Step {
  const found = `${describeObject(ref)}, which revision ${revision} left behind`;
  if (stays) return { action: 'leave', detail: `${found}: ${stays}` };
  const { uid, resourceVersion } = object.metadata;
  const body = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
  const apply = (): Promise<unknown> =>
    kube
      .call('DELETE', collectionPath(resource, ref.namespace, ref.name), { body })
      .catch(ignoring(404))
      .catch((error: unknown) =>
        hasStatus(error, 409) ? changedMeanwhile() : Promise.reject(error as Error),
      );
  return { action: 'delete', detail: found, apply };
}

async function planSteps(
  history: History,
  cluster: CliContext,
): Promise<{ steps: Step[]; complete: boolean }> {
  // An open operation and several deployed revisions each hide what comes after them, so they are mended first.
  for (const plan of [planUnlock, planDeployed]) {
    const steps = await plan(history, cluster);
    if (steps.length) return { steps, complete: false };
  }
  const [edits, leftovers] = await Promise.all([
    planManifests(history, cluster),
    findLeftovers(history.id, cluster),
  ]);
  return {
    steps: [...edits, ...leftovers.map((leftover) => planLeftover(leftover, cluster))],
    complete: true,
  };
}

/** `complete` is false if more can be planned once these steps are done. */
export async function planRepair(
  history: History,
  cluster: CliContext,
): Promise<{ steps: Step[]; complete: boolean }> {
  const { steps, complete } = await planSteps(history, cluster);
  const guarded = (step: Step): Step =>
    'apply' in step ? { ...step, apply: () => requireSameHead(history, cluster).then(step.apply) } : step;
  return { steps: steps.map(guarded), complete };
}
