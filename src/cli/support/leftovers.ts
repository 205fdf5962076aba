import pLimit from 'p-limit';
import { findHook, isKeptByPolicy, lists, type Contents } from '../../helm/contents.js';
import { createdBy, describeObject } from '../../helm/object.js';
import { ADOPTED_BY, isOwnedBy } from '../../helm/ownership.js';
import type { ReleaseId, Revision } from '../../helm/record.js';
import { isLive, type Live } from '../../cluster/objects.js';
import { holdsData } from '../../validators/chart-replaced.js';
import type { CliContext } from './context.js';

/** An object that an interrupted revision created, and that Helm will never prune. */
export interface Leftover extends Live {
  revision: number;
  /** Why it must stay, if it must. */
  stays?: string;
}

function whyItStays({ ref, object: { metadata } }: Live, interrupted: Revision): string | undefined {
  if (holdsData(ref)) return 'it may hold data';
  if (isKeptByPolicy(metadata)) return 'its resource policy keeps it';
  const predates =
    metadata.annotations?.[ADOPTED_BY] !== undefined || createdBy(metadata) < interrupted.created;
  return predates ? 'it existed before that revision' : undefined;
}

/** The release's live objects that an interrupted revision lists and the current one does not. */
async function leftBy(
  id: ReleaseId,
  revision: Revision,
  current: Contents,
  { records, objects }: CliContext,
): Promise<Leftover[]> {
  const release = { namespace: current.target, name: id.name };
  const listed = (await records.contents(id, revision))?.objects ?? [];
  const dropped = listed.filter(
    (entry) => !lists(current, { ...entry, namespace: entry.namespace ?? current.target }),
  );
  return (await objects.lookup(dropped, current.target))
    .filter(isLive)
    .filter(({ ref }) => !lists(current, ref) && !findHook(current, ref))
    .filter(({ object: { metadata } }) => isOwnedBy(metadata, release) && !metadata.deletionTimestamp)
    .map((live) => ({ ...live, revision: revision.revision, stays: whyItStays(live, revision) }));
}

/** Helm 3 leaves the fields that an interrupted revision added, so a workload may still mount its leftovers. */
async function keepNamed(
  leftovers: Leftover[],
  current: Contents,
  { objects }: CliContext,
): Promise<Leftover[]> {
  const lookups = await objects.lookup(current.objects, current.target, { whole: true });
  const texts = lookups.map(({ ref, object, error }) => ({
    ref,
    error,
    text: JSON.stringify({ ...object, metadata: undefined }),
  }));
  return leftovers.map((leftover) => {
    const user = texts.find(({ error, text }) => error ?? text.includes(JSON.stringify(leftover.ref.name)));
    const stays =
      user && `${describeObject(user.ref)} ${user.error ? 'cannot be read, and may name' : 'names'} it`;
    return { ...leftover, stays: leftover.stays ?? stays };
  });
}

/** Only a later revision that has deployed shows that the release's workloads need not use these objects. */
export async function findLeftovers(id: ReleaseId, cluster: CliContext): Promise<Leftover[]> {
  const history = cluster.records.index.get(id);
  const settled = history?.head.status === 'deployed' && history.deployed.size === 1;
  const current = settled ? await cluster.records.contents(id, history.head) : undefined;
  if (!history || !current || current.incomplete) return [];
  const interrupted = [...history.revisions.values()].filter(({ status }) =>
    /^(failed|pending-)/.test(status),
  );
  // Of the revisions that list an object, the earliest comes last and so stays in the map.
  const found = await pLimit(4).map(
    interrupted.toSorted((a, b) => b.revision - a.revision),
    (revision) => leftBy(id, revision, current, cluster),
  );
  const leftovers = [
    ...new Map(found.flat().map((leftover) => [leftover.object.metadata.uid, leftover])).values(),
  ];
  return leftovers.some(({ stays }) => !stays) ? keepNamed(leftovers, current, cluster) : leftovers;
}
