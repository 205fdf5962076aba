import type { Services } from '../admission/context.js';
import { noteActivityIn } from '../admission/note-activity.js';
import { openCluster, type Listener } from '../cluster/cluster.js';
import { Recovery, type RecoveryReporters } from '../controllers/recovery.js';
import { Sweep } from '../controllers/sweep.js';
import { releaseKey, type ReleaseId } from '../helm/record.js';
import type { RecordTasks } from '../helm/tasks.js';
import type { Kube } from '../kube/client.js';

/** Where a replica reports what it does. */
export interface Reporters extends RecoveryReporters {
  failed: (task: string, error: unknown, on?: string) => void;
  adopted: () => void;
  settings: () => void;
  lockChanged: (id: ReleaseId) => void;
  namespaceChanged: () => void;
}

export interface Guard {
  services: Services;
  recovery: Recovery;
  /** Once the caches are filled: gives the controllers a first look at everything, and lets changes wake them. */
  start: () => void;
  stop: () => void;
}

/** Everything of a replica that decides: its view of the cluster, the reviews' services and the controllers. */
export function assemble(
  kube: Kube,
  home: string,
  tasks: RecordTasks,
  requestReviews: Services['requestReviews'],
  reporters: Reporters,
): Guard {
  const { audit, failed } = reporters;
  let started = false;
  const enqueueAll = (): void => {
    recovery.enqueueAll();
    sweep.enqueueAll();
  };
  const listener: Listener = {
    records: (id) => {
      if (!started) return;
      recovery.enqueue(id);
      sweep.enqueueRelease(id);
    },
    lock: (id) => {
      reporters.lockChanged(id);
      if (started) recovery.enqueue(id);
    },
    namespace: (now, before) => {
      reporters.namespaceChanged();
      if (!started || !now) return;
      if (now.signature !== before?.signature) sweep.enqueue(now.name);
      if (before && JSON.stringify(now.metadata.labels) !== JSON.stringify(before.metadata.labels))
        recovery.enqueueAll(now.name);
    },
    settings: () => {
      reporters.settings();
      if (started) enqueueAll();
    },
    invalidSettings: (error) => failed('settings', error),
  };
  const cluster = openCluster(kube, { home, tasks, privileged: true, listener });
  const recovery = new Recovery(cluster, reporters, (error, id) => failed('recovery', error, releaseKey(id)));
  const sweep = new Sweep(cluster, audit, reporters.adopted, (error, on) => failed('sweep', error, on));
  return {
    recovery,
    services: {
      ...cluster,
      requestReviews,
      logOperation: reporters.logOperation,
      noteActivity: noteActivityIn(cluster),
      markFailed: (...args) => recovery.markFailed(...args),
      reportFault: (error) => failed('review', error),
    },
    start: () => {
      started = true;
      enqueueAll();
    },
    stop: () => {
      recovery.stop();
      sweep.stop();
    },
  };
}
