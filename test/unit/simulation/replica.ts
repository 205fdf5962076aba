import { answer } from '../../../src/admission/answer.js';
import { respond, type AdmissionResponse } from '../../../src/admission/respond.js';
import { parseReview } from '../../../src/admission/review.js';
import { REVIEWERS } from '../../../src/admission/route.js';
import { ON_THIS_THREAD } from '../../../src/helm/tasks.js';
import { ownerKey, ownerOf, sameOwner } from '../../../src/helm/ownership.js';
import { decodeLock } from '../../../src/lock/codec.js';
import { extraReviewsFor, mergeExtraReviews } from '../../../src/lock/extra-reviews.js';
import type { Kube } from '../../../src/kube/client.js';
import { assemble } from '../../../src/server/assemble.js';
import { Caches } from '../../../src/server/caches.js';
import type { Attempt } from './actors.js';
import { sleep } from './clock.js';
import { HOME, NAMESPACE, type Store } from './store.js';

export type { AdmissionResponse };

export interface Replica {
  review: (body: unknown) => Promise<AdmissionResponse>;
  stop: () => void;
}

/** What the chart's rules and the server's conditions send. The conditions are taken to follow the locks at once. */
export function isReviewed({ verb, plural, actor, old, object }: Attempt, store: Store): boolean {
  const locks = store
    .list('leases')
    .flatMap(({ metadata }) => decodeLock(metadata.annotations?.['helm-guard.io/lock']) ?? []);
  const { writers, releases } = mergeExtraReviews(locks.map(({ id, lock }) => extraReviewsFor(id, lock)));
  const [was, is] = [old?.metadata.labels, object?.metadata.labels];
  if (was?.owner === 'helm' || is?.owner === 'helm') {
    const routine = is
      ? was?.status === 'deployed' && is.status === 'superseded'
      : was?.status === 'superseded';
    return !routine || releases.includes(`${NAMESPACE}/${was?.name}`);
  }
  const [owner, former] = [ownerOf(object?.metadata), ownerOf(old?.metadata)];
  if (verb === 'DELETE' || (verb === 'CREATE' && plural === 'jobs')) return true;
  return (
    !!owner &&
    ((!!former && !sameOwner(owner, former)) || writers.includes(`${actor.user.username} ${ownerKey(owner)}`))
  );
}

const ignore = (): void => undefined;
/** What the server allows a review under the chart's default timeout. */
const REVIEW_TIME = 8000;

/**
 * The shipped replica, less HTTP, certificates and the worker thread, which virtual time cannot wait for. Its
 * own watches feed its caches. No other file of the simulator runs anything from src/.
 */
export async function startReplica(
  kube: Pick<Kube, 'call' | 'find' | 'pages' | 'list' | 'stream'>,
  onError: (error: unknown) => void,
): Promise<Replica> {
  const guard = assemble(kube as Kube, HOME, ON_THIS_THREAD, async () => undefined, {
    audit: ignore,
    failed: (_task, error) => onError(error),
    recovered: ignore,
    adopted: ignore,
    settings: ignore,
    lockChanged: ignore,
    namespaceChanged: ignore,
    logOperation: ignore,
  });
  const caches = new Caches(guard.services, onError);
  while (caches.obstacle) await sleep(100);
  guard.start();
  return {
    async review(body) {
      const review = parseReview(body);
      const outcome = await answer(REVIEWERS.records!, review, REVIEW_TIME, guard.services);
      return respond(review.uid, outcome, Date.now());
    },
    stop() {
      guard.stop();
      caches.stop();
    },
  };
}
