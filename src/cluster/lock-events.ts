import { FIELD_MANAGER, type KubeObject } from '../helm/object.js';
import { recordKind, recordName, releaseKey, type ReleaseId } from '../helm/record.js';
import type { Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { describeCaller, shortHash } from '../lock/caller.js';
import { decodeLock, encodeLock } from '../lock/codec.js';
import { isHolder, type Lock, type Run } from '../lock/state.js';
import type { Occurrence } from './events.js';

// Locks are stored in helm-guard's namespace, which a tenant may not read. So a lock that lasts is copied into an
// Event beside its release.

const RELEASE_LABEL = 'helm-guard.io/release';
const LOCK_ANNOTATION = 'helm-guard.io/lock';
const TIME_ANNOTATION = 'helm-guard.io/time';

/** What someone who may read the namespace's Events is told of a run. It changes only when the run's state does. */
function publicPart({ state, operation, revision, attempt, since, until, from, released, caller }: Run): Run {
  const named = caller && { ...caller, user: { username: caller.user.username } };
  return { state, operation, revision, attempt, since, seen: since, until, from, released, caller: named };
}

export function lockOccurrence(id: ReleaseId, lock: Lock, now: number): Occurrence {
  const runs = lock.runs.filter(({ state }) => state !== 'cleaning').map(publicPart);
  const text = encodeLock(id, { runs });
  const describe = (run: Run): string =>
    `the ${run.operation} of revision ${run.revision} by ${describeCaller(run.caller)}`;
  const holder = runs.find(isHolder);
  const others = runs.filter((run) => !isHolder(run)).map((run) => `; ${describe(run)} is ${run.state}`);
  const name = recordName(id.name, Math.max(1, ...runs.map(({ revision }) => revision)));
  return {
    subject: { apiVersion: 'v1', kind: recordKind(id.driver), namespace: id.namespace, name },
    reason: 'LockChanged',
    message: `Release ${id.name} is ${holder ? `locked by ${describe(holder)}` : 'free'}${others.join('')}.`,
    actor: FIELD_MANAGER,
    warning: false,
    key: text,
    labels: { [RELEASE_LABEL]: shortHash(releaseKey(id)) },
    annotations: { [LOCK_ANNOTATION]: text, [TIME_ANNOTATION]: String(now) },
  };
}

function timeOf({ metadata }: KubeObject): number {
  return Number(metadata.annotations?.[TIME_ANNOTATION]) || 0;
}

/** The locks of a namespace or of the cluster, or the lock of one release, as their latest Events show them. */
export async function readLockEvents(
  kube: Kube,
  namespace: string | undefined,
  id?: ReleaseId,
): Promise<{ id: ReleaseId; lock: Lock }[]> {
  const query = { labelSelector: RELEASE_LABEL + (id ? `=${shortHash(releaseKey(id))}` : '') };
  const events: KubeObject[] = [];
  for await (const event of kube.list(pathOf('v1', 'events', namespace), { query })) events.push(event);
  const locks = events
    .toSorted((a, b) => timeOf(a) - timeOf(b))
    .flatMap(({ metadata }) => {
      const decoded = decodeLock(metadata.annotations?.[LOCK_ANNOTATION]);
      return decoded && decoded.id.namespace === metadata.namespace ? [decoded] : [];
    });
  return [...new Map(locks.map((found) => [releaseKey(found.id), found])).values()];
}
