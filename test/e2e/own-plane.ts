import { afterAll, beforeAll } from 'vitest';
import { ControlPlane } from '../harness/control-plane.js';
import { Guard, type GuardOptions } from '../harness/guard.js';

/** A control plane for the tests of one file, which may break it. They run in order. */
export function ownPlane(options?: GuardOptions) {
  const own = {} as { plane: ControlPlane; guard: Guard };
  beforeAll(async () => {
    own.plane = await ControlPlane.start();
    own.guard = await Guard.start(own.plane.client, options);
  });
  afterAll(async () => {
    await own.guard?.stop();
    await own.plane?.stop();
  });
  return own;
}
