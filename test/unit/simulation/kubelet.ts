import { chance, sleep, upTo, wholeSeconds } from './clock.js';
import type { Hook } from './release.js';
import type { Resource, Store } from './store.js';
import { STALE_AFTER } from './world.js';

export const RUNNERS = 'ci';

function finalStatus({ plural }: Hook, succeeds: boolean): Resource['status'] {
  if (plural === 'pods') return { phase: succeeds ? 'Succeeded' : 'Failed' };
  const condition = {
    type: succeeds ? 'Complete' : 'Failed',
    status: 'True',
    lastTransitionTime: wholeSeconds(),
  };
  return { conditions: [condition], [succeeds ? 'succeeded' : 'failed']: 1 };
}

/** Runs a hook that was just created, and says whether Helm goes on. Helm takes its deletion for success. */
export function runHook(store: Store, hook: Hook, succeeds: boolean): Promise<boolean> {
  const created = store.get(hook.plural, hook.name);
  if (!created) return Promise.resolve(true);
  void sleep(upTo(chance(0.05) ? 1.5 * STALE_AFTER : 3000)).then(() => {
    const live = store.get(hook.plural, hook.name);
    if (live && live.metadata.uid === created.metadata.uid)
      store.put(hook.plural, { ...live, status: finalStatus(hook, succeeds) }, 'kubelet');
  });
  return new Promise((resolve) => {
    const unsubscribe = store.subscribe(({ type, object }) => {
      if (object.metadata.uid !== created.metadata.uid || (type !== 'DELETED' && !object.status)) return;
      unsubscribe();
      resolve(type === 'DELETED' || succeeds);
    });
  });
}

/** Starts the pod that a Helm process runs in. */
export function startRunner(store: Store, name: string): Resource {
  const container = { name: 'helm', restartCount: 0, state: { running: { startedAt: wholeSeconds() } } };
  const status = { phase: 'Running', containerStatuses: [container] };
  return store.put('pods', { metadata: { name, namespace: RUNNERS }, status }, 'kubelet');
}

export async function endRunner(store: Store, pod: Resource): Promise<void> {
  await sleep(upTo(2000));
  if (chance(0.5)) store.remove('pods', pod);
  else store.put('pods', { ...pod, status: { phase: 'Failed' } }, 'kubelet');
}
