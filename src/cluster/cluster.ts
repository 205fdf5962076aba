import type { ReleaseId } from '../helm/record.js';
import type { RecordTasks } from '../helm/tasks.js';
import { accessOf, FULL_ACCESS } from './access.js';
import { Adopter } from './adopter.js';
import type { Kube } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { LivenessChecker } from './liveness-checker.js';
import { Leases } from './leases.js';
import { Objects } from './objects.js';
import { Policies, type PolicyListener } from './policies.js';
import { RecordIndex } from './record-index.js';
import { Records } from './records.js';

/** Everything that reviews, controllers and commands may ask of the API server. */
export interface Cluster {
  kube: Kube;
  discovery: Discovery;
  objects: Objects;
  records: Records;
  leases: Leases;
  policies: Policies;
  liveness: LivenessChecker;
  adopter: Adopter;
}

/** Hears of changes in the caches. */
export interface Listener extends PolicyListener {
  records: (id: ReleaseId) => void;
  lock: (id: ReleaseId) => void;
}

export interface ClusterOptions {
  /** helm-guard's own namespace. */
  home: string | undefined;
  tasks: RecordTasks;
  /** True for the server, whose privileges are not the requester's. */
  privileged: boolean;
  listener?: Partial<Listener>;
}

const ignore = (): void => undefined;
const DEAF: Listener = {
  records: ignore,
  lock: ignore,
  namespace: ignore,
  settings: ignore,
  invalidSettings: ignore,
};

export function openCluster(kube: Kube, { home, tasks, privileged, ...options }: ClusterOptions): Cluster {
  const listener = { ...DEAF, ...options.listener };
  const discovery = new Discovery(kube);
  const objects = new Objects(kube, discovery, privileged ? 'list' : 'get');
  const records = new Records(kube, new RecordIndex(listener.records), tasks);
  const policies = new Policies(kube, home, listener);
  return {
    kube,
    discovery,
    objects,
    records,
    policies,
    leases: new Leases(kube, home ?? '', listener.lock),
    adopter: new Adopter(policies, discovery, objects, records),
    liveness: new LivenessChecker(kube, records, objects, ({ caller }) =>
      privileged && caller ? accessOf(kube, caller.user) : FULL_ACCESS,
    ),
  };
}
