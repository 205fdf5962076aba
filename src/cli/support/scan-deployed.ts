import { toListed } from '../../helm/contents.js';
import { liveRevision, type Compared, type LiveRevision } from '../../helm/live-revision.js';
import { parseAcceptedManifest, type ManifestObject } from '../../helm/manifest.js';
import { describeObject, groupKind } from '../../helm/object.js';
import { encodedIn, inflate, parsePayload, textOf, UnreadableRecord } from '../../helm/payload.js';
import type { ReleaseId } from '../../helm/record.js';
import type { CliContext } from './context.js';

export type LiveState = LiveRevision | { state: 'unreadable'; what: string } | { state: 'busy' };

async function manifestOf(
  id: ReleaseId,
  revision: number,
  { records }: CliContext,
): Promise<{ objects: ManifestObject[]; target: string } | undefined> {
  const record = await records.whole(id, revision);
  if (!record) return undefined;
  try {
    const payload = parsePayload(inflate(encodedIn(id.driver, record)));
    const { objects, skipped } = parseAcceptedManifest(textOf(payload.manifest));
    return skipped ? undefined : { objects, target: textOf(payload.namespace) || id.namespace };
  } catch (error) {
    if (!(error instanceof UnreadableRecord)) throw error;
    return undefined;
  }
}

/** Compares the live objects with the manifest of each of these revisions. */
export async function readLiveState(
  id: ReleaseId,
  revisions: number[],
  cluster: CliContext,
): Promise<LiveState> {
  const compared = new Map<string, Compared>();
  for (const revision of revisions) {
    const manifest = await manifestOf(id, revision, cluster);
    if (!manifest) return { state: 'unreadable', what: `revision ${revision}` };
    const entries = manifest.objects.map((written) => ({ ...toListed(written), written }));
    const lookups = await cluster.objects.lookup(entries, manifest.target, { whole: true });
    for (const { ref, entry, object, error } of lookups) {
      const name = describeObject(ref);
      if (error) return { state: 'unreadable', what: name };
      const key = `${groupKind(ref)} ${name}`;
      const known = compared.get(key) ?? { name, live: object, written: new Map() };
      known.written.set(revision, entry.written);
      compared.set(key, known);
    }
  }
  return liveRevision(revisions, [...compared.values()]);
}

export function describeLiveState(live: LiveState): string {
  switch (live.state) {
    case 'one':
      return `the live objects match revision ${live.revision}`;
    case 'changed':
      return `the live objects are closest to revision ${live.revision}, apart from later changes to ${live.objects.join(', ')}`;
    case 'several':
      return `the live objects match revisions ${live.revisions.join(', ')} equally`;
    case 'none':
      return 'the live objects match none of them';
    case 'unreadable':
      return `${live.what} cannot be read, so it is not known which is live`;
    case 'busy':
      return 'scan again when the running operation has ended';
  }
}

/** The revision that should stay deployed, if the live objects leave no doubt. Of equal ones it is the latest. */
export function revisionToKeep(live: LiveState): number | undefined {
  if (live.state === 'several') return Math.max(...live.revisions);
  return live.state === 'one' || live.state === 'changed' ? live.revision : undefined;
}
