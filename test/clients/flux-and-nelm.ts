import { expect } from 'vitest';
import { ignoring } from '../../src/kube/client.js';
import { client, eventually, newSpace } from '../e2e/shared.js';
import { RECORDED } from '../harness/control-plane.js';
import { outlineOf } from '../harness/recordings.js';
import { Space } from '../harness/space.js';

// What the tests of Flux and Nelm share. No registry has these programs, so a variable names each binary, and
// its tests are skipped without it.

/** The namespace of the programs' pods, whose writes the API server logs. */
export async function recordedSpace(): Promise<Space> {
  await Space.create(client, 4, {}, RECORDED).catch(ignoring(409));
  return new Space(client, 4, RECORDED);
}

/** Runs a scenario in a guarded namespace and in one that is `off`, and gives the two in that order. */
export async function inBothWorlds(scenario: (space: Space) => Promise<void>): Promise<[Space, Space]> {
  const spaces = await Promise.all([newSpace(4), newSpace(4, { mode: 'off' })]);
  await Promise.all(spaces.map(scenario));
  return spaces;
}

/** The API server logs a request just after it has answered it, so the last one may take a moment to show. */
export function expectSameRequests(guarded: Space, plain: Space): Promise<void> {
  return eventually(() => {
    expect(outlineOf(plain).join()).toContain('POST /api/v1/namespaces//secrets');
    expect(outlineOf(guarded)).toEqual(outlineOf(plain));
  }, 5000);
}
