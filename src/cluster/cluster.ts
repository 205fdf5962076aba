import { accessOf, FULL_ACCESS } from './access.js';
import { Adopter } from './adopter.js';
import type { Kube } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { LivenessChecker } from './liveness-checker.js';
import { Leases } from './leases.js';
import { Objects } from './objects.js';
import { Policies } from './policies.js';
import { RecordIndex } from './record-index.js';
import { Records, type Decode } from './records.js';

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

export interface ClusterOptions {
  /** helm-guard's own namespace. */
  home: string | undefined;
  decode: Decode;
  /** True for the server, whose privileges are not the requester's. */
  privileged: boolean;
  onInvalidSettings: (error: unknown) => void;
}

export function openCluster(
  kube: Kube,
  { home, decode, privileged, onInvalidSettings }: ClusterOptions,
): Cluster {
  const discovery = new Discovery(kube);
  const objects = new Objects(kube, discovery, privileged ? 'list' : 'get');
  const records = new Records(kube, new RecordIndex(), decode);
  const policies = new Policies(kube, home, onInvalidSettings);
  return {
    kube,
    discovery,
    objects,
    records,
    policies,
    leases: new Leases(kube, home ?? ''),
    adopter: new Adopter(policies, discovery, objects),
    liveness: new LivenessChecker(kube, records, objects, ({ caller }) =>
      privileged && caller ? accessOf(kube, caller.user) : FULL_ACCESS,
    ),
  };
}
