import type { TestProject } from 'vitest/node';
import { ControlPlane } from './control-plane.js';
import { Guard } from './guard.js';
import { helmOf, MAJORS, tool } from './tools.js';

declare module 'vitest' {
  interface ProvidedContext {
    planeDir: string;
  }
}

/** One control plane with two replicas, shared by every test that breaks neither. */
export default async function setup(project: TestProject) {
  tool('kubectl');
  MAJORS.forEach(helmOf);
  const plane = await ControlPlane.start();
  const guard = await Guard.start(plane.client, {
    values: {
      adopt: {
        clusterRules: MAJORS.map((n) => ({ release: 'cni', namespace: 'kube-system', names: [`cni${n}-*`] })),
      },
    },
  });
  project.provide('planeDir', plane.dir);
  return async () => {
    await guard.stop();
    await plane.stop();
  };
}
