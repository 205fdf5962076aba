import { ownerOfLock, type StoredLock } from '../cluster/leases.js';
import type { RecordView } from '../cluster/records.js';
import { situationOf } from '../cluster/situation.js';
import { findHook, findListed, lists, type Contents } from '../helm/contents.js';
import { appliesFirst } from '../helm/differences.js';
import { ownerOf, sameOwner } from '../helm/ownership.js';
import type { HistoryView, ReleaseId, Revision } from '../helm/record.js';
import { hasFailed } from '../liveness/readiness.js';
import { hookEventsOf, isLate, timesSent, type ObjectRequest, type Sender } from '../lock/object-requests.js';
import { isHolder, runsOf, STATES, type Run } from '../lock/state.js';
import { NEXT_REQUEST } from '../lock/timers.js';
import { isFromHelm, type Review } from './review.js';

/** One request for an object, and where to look its senders up. */
export interface Search {
  review: Review;
  request: ObjectRequest;
  callerId: string;
  records: RecordView;
}

const VERBS = { CREATE: 'create', UPDATE: 'update', DELETE: 'delete', CONNECT: 'update' } as const;

export function searchFor(review: Review, callerId: string, records: RecordView): Search {
  const request: ObjectRequest = {
    verb: VERBS[review.operation],
    ref: review.ref,
    metadata: review.object.metadata,
    fromHelm: isFromHelm(review),
    failed: hasFailed(review.object),
  };
  return { review, request, callerId, records };
}

/** The manifest that a run works from, unless another record has taken its revision's number. */
async function ownContents(
  id: ReleaseId,
  run: Run,
  history: HistoryView,
  records: RecordView,
): Promise<Contents | undefined> {
  const record = history.revision(run.revision);
  if (run.operation === 'uninstall')
    return record && record.created <= run.since ? records.contents(id, record) : undefined;
  const contents = await records.contents(id, record ?? run.revision);
  return !run.attempt || contents?.stamps.lastDeployed === run.attempt ? contents : undefined;
}

/** Under one credential, only the values show whether a write is a late run's or its successor's. */
async function hasValuesOf(
  late: Sender,
  successor: Sender,
  history: HistoryView,
  search: Search,
): Promise<boolean> {
  const [first, second] = [late, successor].map(({ run, own }) => own && history.revision(run.revision));
  if (!first || !second) return false;
  const differences = await search.records.differences(late.id, first, second);
  const difference = findListed(differences, late.release.namespace, search.request.ref);
  return difference !== undefined && appliesFirst(difference, search.review.object, search.review.old);
}

async function sendersIn(stored: StoredLock, head: Revision | undefined, search: Search): Promise<Sender[]> {
  const { request, callerId, records } = search;
  const { id } = stored;
  const { lock, history } = await situationOf(records, stored, head, Date.now());
  const candidates = await Promise.all(
    runsOf(lock, callerId).map(async (run): Promise<Sender> => {
      const prunes =
        request.verb === 'delete' && (run.operation === 'upgrade' || run.operation === 'rollback');
      const base = run.base ?? Math.min(history.deployed?.revision ?? Infinity, run.revision - 1);
      const manifests = {
        release: ownerOfLock(stored),
        own: await ownContents(id, run, history, records),
        base: prunes ? await records.contents(id, history.revision(base) ?? base) : undefined,
      };
      return { ...manifests, id, lock, run, head, times: timesSent(run, manifests, request) };
    }),
  );
  const found = candidates.filter(({ times }) => times);
  if (!found.length) return [];
  const [headContents, deployed] = await Promise.all(
    [head, history.deployed].map((r) => records.contents(id, r)),
  );
  const senders = found.map((sender) => ({ ...sender, headContents, deployed }));
  const successor = senders.find((sender) => !isLate(sender));
  if (!successor || request.verb === 'delete') return senders;
  for (const late of senders.filter(isLate))
    if (await hasValuesOf(late, successor, history, search)) return [late];
  return [successor];
}

/**
 * Rules a lock out from the caches alone. A late run is remembered for a day, so a busy credential has many, and
 * asking the API server about each would slow all of its deletes.
 */
async function couldConcern(stored: StoredLock, { request, callerId, records }: Search): Promise<boolean> {
  const { ref, metadata } = request;
  const release = ownerOfLock(stored);
  const runs = runsOf(stored.lock, callerId);
  const recent = runs.some((run) => isHolder(run) || Date.now() - run.seen < NEXT_REQUEST);
  const nearby = hookEventsOf(metadata) && ref.namespace === release.namespace;
  if (recent || nearby || sameOwner(ownerOf(metadata), release)) return true;
  const { index } = records;
  const revisions = runs
    .flatMap(({ revision, base }) => [revision, base ?? revision - 1])
    .map((number) => index.get(stored.id)?.revisions.get(number));
  const manifests = await Promise.all(
    [...revisions, index.lastDeployed(stored.id)].map((revision) => records.contents(stored.id, revision)),
  );
  return manifests.some((contents) => lists(contents, ref) || findHook(contents, ref, metadata.generateName));
}

/** The runs in these locks that could have sent the request, the likeliest first. */
export async function findSenders(
  locks: StoredLock[],
  heads: 'cached' | 'live',
  search: Search,
): Promise<Sender[]> {
  const { records } = search;
  const found = await Promise.all(
    locks.map(async (stored) => {
      if (!(await couldConcern(stored, search))) return [];
      const hint = Math.max(
        ...stored.lock.runs.filter((run) => run.state === 'starting').map((run) => run.revision),
        0,
      );
      const head = heads === 'live' ? await records.head(stored.id, hint) : records.cachedHead(stored.id);
      return sendersIn(stored, head, search);
    }),
  );
  return found.flat().toSorted((a, b) => STATES.indexOf(a.run.state) - STATES.indexOf(b.run.state));
}
