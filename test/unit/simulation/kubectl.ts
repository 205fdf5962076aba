import type { Actor, Request } from './actors.js';
import type { ApiServer } from './api-server.js';
import { upTo } from './clock.js';
import { historyOf, isOpen, recordName } from './release.js';
import type { Resource, Store } from './store.js';
import type { World } from './world.js';

export type Errand = 'delete object' | 'patch object' | 'delete hook' | 'delete record' | 'unlock';

/** kubectl's delete looks exactly like Helm's delete of an object. */
const DELETE = { verb: 'DELETE', options: { propagationPolicy: 'Background' } } as const;

function anyName(objects: Resource[]): string | undefined {
  return objects[upTo(objects.length)]?.metadata.name;
}

function requestFor(store: Store, actor: Actor, errand: Errand): Request | undefined {
  const { release } = actor;
  if (errand === 'delete hook') {
    const name = anyName(store.list('jobs').filter((job) => job.status));
    return name ? { actor, ...DELETE, plural: 'jobs', name } : undefined;
  }
  if (errand === 'delete object' || errand === 'patch object') {
    const name = anyName(
      store.list('configmaps').filter(({ metadata }) => metadata.name.startsWith(`${release}-`)),
    );
    if (!name) return undefined;
    if (errand === 'delete object') return { actor, ...DELETE, plural: 'configmaps', name };
    const build: Request['build'] = (old) => ({ ...old!, data: { value: actor.name } });
    return {
      actor,
      verb: 'UPDATE',
      plural: 'configmaps',
      name,
      build,
      options: { fieldManager: 'kubectl-patch' },
    };
  }
  const head = historyOf(store, release).at(-1);
  if (!head || !isOpen(head.status)) return undefined;
  const record = { actor, plural: 'secrets', name: recordName(head) } as const;
  if (errand === 'delete record') return { ...record, ...DELETE };
  const annotations = { 'helm-guard.io/unlock': 'true' };
  const build: Request['build'] = (old) => ({ ...old!, metadata: { ...old!.metadata, annotations } });
  return { ...record, verb: 'UPDATE', build, options: { fieldManager: 'kubectl-annotate' } };
}

/** A person runs one kubectl command, and repeats it at once if it is refused. */
export async function kubectl(
  { store, referee, trace }: World,
  api: ApiServer,
  actor: Actor,
  errand: Errand,
) {
  const request = requestFor(store, actor, errand);
  if (!request) return;
  trace.seen.add(errand);
  const first = await api.write(request);
  if (first.outcome === 'refused') referee.repeated(request, first, await api.write(request));
}
