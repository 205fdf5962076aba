import { groupKind, groupOf, type KubeObject, type ObjectRef } from '../helm/object.js';

export interface Workload extends KubeObject {
  spec?: {
    replicas?: number;
    type?: string;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Record<string, unknown> & {
    phase?: string;
    conditions?: { type?: string; status?: string; reason?: string; lastUpdateTime?: string }[];
    loadBalancer?: { ingress?: unknown[] };
  };
}

/** `score` rises as a rollout advances. */
export interface Readiness {
  ready: boolean;
  score: number;
  /** When Kubernetes gave the rollout up. It is then no longer something to wait for. */
  givenUp?: number;
}

function count(object: Workload, field: string): number {
  return Number(object.status?.[field]) || 0;
}

function holds(object: Workload, type: string): boolean {
  const conditions = object.status?.conditions;
  return Array.isArray(conditions) && conditions.some((c) => c?.type === type && c.status === 'True');
}

function flag(ready: boolean): Readiness {
  return { ready, score: Number(ready) };
}

function rollout(object: Workload, wanted: number, updated: number, ready: number, surplus = 0): Readiness {
  // Until the controller has seen this generation, the counts describe the one before.
  if (count(object, 'observedGeneration') < (object.metadata.generation ?? 0)) return flag(false);
  const { type, rollingUpdate } = object.spec?.updateStrategy ?? {};
  const toUpdate = type === 'OnDelete' ? 0 : wanted - (rollingUpdate?.partition ?? 0);
  const done = updated >= toUpdate && ready >= wanted && surplus <= 0;
  // Old pods that are going away must not lower the score, or they would hide another workload's progress.
  const score = 2 * Math.min(updated, wanted) + Math.min(ready, wanted) - Math.max(surplus, 0);
  return { ready: done, score: score + Number(done) };
}

function replicated(updatedField: string, readyField: string): (object: Workload) => Readiness {
  return (object) => {
    const wanted = object.spec?.replicas ?? 1;
    const surplus = count(object, 'replicas') - wanted;
    return rollout(object, wanted, count(object, updatedField), count(object, readyField), surplus);
  };
}

export function hasFailed(object: Workload): boolean {
  return holds(object, 'Failed') || object.status?.phase === 'Failed';
}

/** Whether a Job or Pod has run to its end, well or badly. */
export function hasFinished(object: Workload): boolean {
  return hasFailed(object) || holds(object, 'Complete') || object.status?.phase === 'Succeeded';
}

function ofDeployment(object: Workload): Readiness {
  const readiness = replicated('updatedReplicas', 'availableReplicas')(object);
  const current = count(object, 'observedGeneration') >= (object.metadata.generation ?? 0);
  const exceeded = object.status?.conditions?.find(({ reason }) => reason === 'ProgressDeadlineExceeded');
  if (!exceeded || !current) return readiness;
  return { ...readiness, ready: true, givenUp: Date.parse(exceeded.lastUpdateTime ?? '') || 0 };
}

const READERS: Record<string, (object: Workload) => Readiness> = {
  'Deployment.apps': ofDeployment,
  'StatefulSet.apps': replicated('updatedReplicas', 'readyReplicas'),
  'ReplicaSet.apps': replicated('replicas', 'readyReplicas'),
  ReplicationController: replicated('replicas', 'readyReplicas'),
  'DaemonSet.apps': (o) =>
    rollout(
      o,
      count(o, 'desiredNumberScheduled'),
      count(o, 'updatedNumberScheduled'),
      count(o, 'numberReady'),
    ),
  'Job.batch': (o) => ({ ready: hasFinished(o), score: count(o, 'succeeded') + Number(hasFinished(o)) }),
  Pod: (o) => flag(holds(o, 'Ready') || hasFinished(o)),
  PersistentVolumeClaim: (o) => flag(o.status?.phase === 'Bound'),
  Service: (o) => flag(o.spec?.type !== 'LoadBalancer' || Boolean(o.status?.loadBalancer?.ingress?.length)),
  'CustomResourceDefinition.apiextensions.k8s.io': (o) => flag(holds(o, 'Established')),
  'APIService.apiregistration.k8s.io': (o) => flag(holds(o, 'Available')),
};

const BUILT_IN_GROUP =
  /^(|apps|batch|autoscaling|policy|(rbac\.authorization|networking|storage|scheduling|node|coordination|discovery|admissionregistration|flowcontrol\.apiserver)\.k8s\.io)$/;

/** False for built-in kinds that are ready as soon as they exist, which need not be read at all. */
export function canBeUnready(ref: ObjectRef): boolean {
  return Object.hasOwn(READERS, groupKind(ref)) || !BUILT_IN_GROUP.test(groupOf(ref.apiVersion));
}

/** A custom resource is ready only if it says so: unknown readiness is not readiness. */
export function readinessOf(ref: ObjectRef, object: Workload): Readiness {
  const kind = groupKind(ref);
  const reader = Object.hasOwn(READERS, kind) ? READERS[kind] : undefined;
  if (reader) return reader(object);
  const observed = object.status?.observedGeneration;
  const current = observed === undefined || observed === object.metadata.generation;
  return flag(!canBeUnready(ref) || (current && holds(object, 'Ready')));
}
