import type { Pod } from '../../src/liveness/pod.js';
import { asHook, workload } from '../harness/objects.js';
import { ok, until } from '../harness/processes.js';
import type { Ref, Space, Values } from '../harness/space.js';
import { TOOLBOX } from './images.js';

/** Pods that really run, and objects for charts that make some. */

export function container(name: string, script: string) {
  return { name, image: TOOLBOX, command: ['sh', '-c', script], env: [{ name: 'HOME', value: '/tmp' }] };
}

export function pod(name: string, spec: object) {
  const defaults = { restartPolicy: 'Never', terminationGracePeriodSeconds: 0 };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { ...defaults, ...spec } };
}

export function deployment(script: string, fields: object = {}) {
  const template = {
    containers: [{ ...container('main', script), ...fields }],
    terminationGracePeriodSeconds: 0,
  };
  return workload('Deployment', 'app', template, { minReadySeconds: 3 });
}

export const SERVES = 'sleep infinity';

/** A pre-upgrade Job that runs until `finishMigration`. */
export const MIGRATION = asHook(
  {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'migrate' },
    spec: {
      template: {
        spec: pod('', { containers: [container('main', 'until [ -e /tmp/done ]; do sleep 0.2; done')] }).spec,
      },
    },
  },
  'pre-upgrade',
);

export function exec(space: Space, target: string, script: string): Promise<string> {
  return ok(space.kubectl(['exec', target, '-c', 'main', '--', 'sh', '-c', script]));
}

export async function finishMigration(space: Space): Promise<void> {
  await exec(space, 'job/migrate', 'touch /tmp/done');
}

export function running(space: Space, target: string): Promise<unknown> {
  return until(`${target} to run`, () => exec(space, target, 'echo running'));
}

/** A shell command that upgrades the release `web` from inside a pod. */
export function upgradeScript({ major, name }: Space, values: Values, flags = ''): string {
  return `echo '${JSON.stringify(values)}' | helm${major} upgrade web /app -n ${name} -f - ${flags}`;
}

/** Starts the pod `ci`, whose account is the namespace's admin. */
export async function startCi(space: Space, spec: object): Promise<Ref> {
  await ok(space.kubectl(['create', 'serviceaccount', 'ci']));
  await ok(
    space.kubectl([
      'create',
      'rolebinding',
      'ci',
      '--clusterrole=admin',
      `--serviceaccount=${space.name}:ci`,
    ]),
  );
  const ci = pod('ci', { serviceAccountName: 'ci', ...spec });
  await space.create(ci);
  return ci;
}

/** Kills a program in one container of the pod `ci`, and waits until the kubelet has started that container again. */
export async function crash(space: Space, name: string, program: string): Promise<void> {
  // The container may end before this command does.
  await space.kubectl(['exec', 'ci', '-c', name, '--', 'killall', '-9', program]);
  await until(`${name} to restart`, async () => {
    const { status } = (await space.get<Pod>(pod('ci', {})))!;
    const all = [...status!.initContainerStatuses!, ...status!.containerStatuses!];
    return all.some((found) => found.name === name && found.restartCount === 1 && found.state?.running);
  });
}
