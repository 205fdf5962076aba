import { expect, it } from 'vitest';
import { readinessOf, type Readiness, type Workload } from '../../src/liveness/readiness.js';

function read(type: string, status: Workload['status'], spec?: Workload['spec']): Readiness {
  const [apiVersion = '', kind = ''] = type.split(' ');
  return readinessOf({ apiVersion, kind, name: 'a' }, { metadata: { generation: 2 }, spec, status });
}

const holds = (type: string, status = 'True') => ({ conditions: [{ type, status }] });
const rolled = {
  observedGeneration: 2,
  replicas: 3,
  updatedReplicas: 3,
  availableReplicas: 3,
  readyReplicas: 3,
};
const daemons = {
  observedGeneration: 2,
  desiredNumberScheduled: 2,
  updatedNumberScheduled: 1,
  numberReady: 2,
};
const three = { replicas: 3 };

it.each<[string, Workload['status'], Workload['spec'], boolean]>([
  ['apps/v1 Deployment', rolled, three, true],
  ['apps/v1 Deployment', undefined, three, false],
  ['apps/v1 Deployment', { ...rolled, observedGeneration: 1 }, three, false],
  ['apps/v1 Deployment', { ...rolled, availableReplicas: 2 }, three, false],
  ['apps/v1 Deployment', { ...rolled, replicas: 4 }, three, false],
  ['apps/v1 Deployment', { observedGeneration: 2 }, { replicas: 0 }, true],
  ['apps/v1 StatefulSet', { ...rolled, updatedReplicas: 1 }, three, false],
  [
    'apps/v1 StatefulSet',
    { ...rolled, updatedReplicas: 1 },
    { ...three, updateStrategy: { rollingUpdate: { partition: 2 } } },
    true,
  ],
  ['apps/v1 DaemonSet', daemons, {}, false],
  ['apps/v1 DaemonSet', daemons, { updateStrategy: { type: 'OnDelete' } }, true],
  ['batch/v1 Job', holds('Failed'), {}, true],
  ['batch/v1 Job', holds('Complete', 'False'), {}, false],
  ['v1 Pod', holds('Ready'), {}, true],
  ['v1 Pod', { phase: 'Running' }, {}, false],
  ['v1 PersistentVolumeClaim', { phase: 'Pending' }, {}, false],
  ['v1 Service', {}, { type: 'ClusterIP' }, true],
  ['v1 Service', {}, { type: 'LoadBalancer' }, false],
  ['v1 Service', { loadBalancer: { ingress: [{}] } }, { type: 'LoadBalancer' }, true],
  ['v1 ConfigMap', undefined, undefined, true],
  ['apiextensions.k8s.io/v1 CustomResourceDefinition', holds('Established'), {}, true],
  ['example.com/v1 Deployment', rolled, three, false],
  ['example.com/v1 Database', holds('Ready'), {}, true],
  ['example.com/v1 Database', { ...holds('Ready'), observedGeneration: 1 }, {}, false],
])('%s with status %j and spec %j: ready is %s', (type, status, spec, ready) => {
  expect(read(type, status, spec).ready).toBe(ready);
});

it('scores a rollout higher as it advances', () => {
  const [early, late] = [1, 2].map(
    (updatedReplicas) => read('apps/v1 Deployment', { ...rolled, updatedReplicas }, three).score,
  );
  expect(late).toBeGreaterThan(early!);
});
