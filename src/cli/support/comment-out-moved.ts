import { describeObject, type ObjectRef } from '../../helm/object.js';
import { ownerKey, sameOwner, type Owner } from '../../helm/ownership.js';
import { lists } from '../../helm/contents.js';
import { mayChangeManifest } from '../../helm/managing-controller.js';
import { messageOf } from '../../kube/client.js';
import { visibleOwners } from './context.js';
import type { Input } from './manifest-input.js';

/** What became of one former owner's stored manifests. */
export interface ManifestEdit {
  release: Owner;
  objects: ObjectRef[];
  revisions: number[];
  error?: string;
}

/** Comments moved objects out of their former owners' stored manifests, so that Helm no longer waits for them. */
export async function commentOutMoved(
  refs: ObjectRef[],
  givers: Owner[],
  { cluster, release }: Input,
  dryRun: boolean,
): Promise<ManifestEdit[]> {
  const owners = visibleOwners(cluster, () => undefined);
  const edits: ManifestEdit[] = [];
  for (const giver of givers) {
    const installed = sameOwner(giver, release) ? 'gone' : await owners.locate(giver);
    if (typeof installed === 'string') continue;
    const objects = refs.filter((ref) => installed.manifests.some((contents) => lists(contents, ref)));
    if (objects.length && !installed.manifests.every(mayChangeManifest)) {
      edits.push({
        release: giver,
        objects,
        revisions: [],
        error: 'they were left unchanged, because Flux does not roll back to a changed revision',
      });
      continue;
    }
    try {
      const note = `it moved to release ${ownerKey(release)}`;
      const revisions = await cluster.records.changeManifests(
        installed.id,
        refs,
        { action: 'comment-out', note },
        dryRun,
      );
      if (revisions.length) edits.push({ release: giver, objects, revisions });
    } catch (error) {
      edits.push({ release: giver, objects, revisions: [], error: messageOf(error) });
    }
  }
  return edits;
}

export function describeManifestEdit(
  { release, objects, revisions, error }: ManifestEdit,
  dryRun: boolean,
): string {
  const [name, moved] = [ownerKey(release), objects.map(describeObject).join(', ') || 'the moved objects'];
  if (error)
    return `The stored manifests of ${name} still list ${moved}, so its uninstall --wait will time out: ${error}`;
  const verb = dryRun ? 'would be' : 'were';
  return `In the stored manifests of ${name}, revision(s) ${revisions.join(', ')}, these ${verb} commented out: ${moved}.`;
}
