import { ownerKey } from '../helm/ownership.js';
import type { ReleaseId } from '../helm/record.js';
import { isHolder, type Lock, type State } from './state.js';

/** The reviews that locks need besides those that the API server always sends. */
export interface ExtraReviews {
  /** The object writes of a user for a release, each as `USER NAMESPACE/RELEASE`. */
  writers: string[];
  /** The routine record writes of these releases, each as `NAMESPACE/RELEASE`. */
  releases: string[];
  /** The deletes of these resources, named like `widgets.example.com`. */
  deletes: string[];
  /** Apart from Leases, only of the objects whose UIDs start like these. */
  uids: string[];
}

const LEASES = 'leases.coordination.k8s.io';

/** A suspended run is included, so that the API server knows of it before a successor fences it. */
const MAY_WRITE_LATE = new Set<State>(['suspended', 'fenced', 'failing']);

export function extraReviewsFor(
  id: ReleaseId,
  { target = id.namespace, runs, unmarked = {} }: Lock,
): ExtraReviews {
  const late = runs.filter(({ state, operation }) => MAY_WRITE_LATE.has(state) && operation !== 'uninstall');
  const overtaken = runs.some((run) => !isHolder(run) && run.state !== 'cleaning');
  const byUid = [unmarked, ...runs.map((run) => run.bareObjects ?? {})];
  return {
    writers: late.flatMap(({ caller }) => (caller ? `${caller.user.username} ${target}/${id.name}` : [])),
    releases: overtaken ? [ownerKey(id)] : [],
    deletes: [...byUid.flatMap(Object.keys), ...(runs.some((run) => run.listsLeases) ? [LEASES] : [])],
    uids: byUid.flatMap((objects) => Object.values(objects).flat()),
  };
}

/** What several locks need, in an order that every replica arrives at. */
export function mergeExtraReviews(all: ExtraReviews[]): ExtraReviews {
  const merged = (field: keyof ExtraReviews): string[] =>
    [...new Set(all.flatMap((reviews) => reviews[field]))].toSorted();
  return {
    writers: merged('writers'),
    releases: merged('releases'),
    deletes: merged('deletes'),
    uids: merged('uids'),
  };
}

export function isCovered(reviews: ExtraReviews, by: ExtraReviews): boolean {
  const fields = ['writers', 'releases', 'deletes', 'uids'] as const;
  return fields.every((field) => reviews[field].every((key) => by[field].includes(key)));
}
