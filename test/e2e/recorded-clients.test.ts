import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { codesIn } from '../harness/guard.js';
import { endJob } from '../harness/held.js';
import { Pod } from '../harness/pods.js';
import { readRecording, RECORDINGS, replay, type Request } from '../harness/recordings.js';
import { Space } from '../harness/space.js';
import { client, eventually, expectDeployed, refused } from './shared.js';

// The tests in test/clients recorded these requests from the real Flux and Nelm.
const NAMES = readdirSync(RECORDINGS).map((file) => file.replace('.jsonl', ''));

/** The space of a recording, and its requests in groups, each of which one pod sent. */
async function load(name: string): Promise<[Space, Request[][]]> {
  const { namespace, requests } = readRecording(name);
  const starts = [...requests.keys()].filter((index) => requests[index]!.pod !== requests[index - 1]?.pod);
  // Nelm is to find its own pending record, as it did when it was recorded.
  const space = await Space.create(client, 4, name === 'nelm-killed' ? { recover: 'manual' } : {}, namespace);
  return [space, starts.map((start, index) => requests.slice(start, starts[index + 1]))];
}

/** Sends one pod's requests with the token of a new pod, which it gives. */
async function send(space: Space, requests: Request[]): Promise<Pod> {
  const pod = await Pod.start(space, `client-${randomUUID()}`);
  for (const request of requests) {
    const { text, ...answer } = await replay(space, pod.user, request);
    expect(answer, `${request.method} ${request.path}: ${text}`).toEqual({ code: request.code });
    const created = answer.code === 201 && !request.path.includes('dryRun') && JSON.parse(text);
    if (created?.kind === 'Job') await endJob(space, created);
  }
  return pod;
}

const IN_UPGRADE_OR_ROLLBACK = ['flux-killed-post-upgrade', 'flux-killed-post-rollback', 'nelm-killed'];

describe.concurrent('the recorded requests of', () => {
  it.each(NAMES.filter((name) => !name.includes('killed')))(
    '%s get the same answers, in silence',
    async (name) => {
      const [space, groups] = await load(name);
      for (const requests of groups) await send(space, requests);
      const locks = name === 'nelm-timeout' ? [{ fences: [{ state: 'fenced', revision: 2 }] }] : [];
      await eventually(async () => expect(await space.locks()).toMatchObject(locks));
      expect(codesIn(space)).toEqual([]);
    },
  );

  it.each(NAMES.filter((name) => name.includes('killed') && !IN_UPGRADE_OR_ROLLBACK.includes(name)))(
    '%s get the same answers after the kill',
    async (name) => {
      const [space, [before, after]] = await load(name);
      await (await send(space, before!)).remove();
      await send(space, after!);
      expect((await space.statuses('web')).at(-1)).toBe(name.endsWith('delete') ? undefined : 'deployed');
    },
  );

  it.each(IN_UPGRADE_OR_ROLLBACK)(
    '%s keep a person out until the kill, and find their pending record after it',
    async (name) => {
      const [space, [before, after]] = await load(name);
      const killed = await send(space, before!);
      expect(await space.helm(['rollback', 'web', '1'], { user: 'bob' })).toMatchObject(
        refused('ReleaseBusy'),
      );
      await killed.remove();
      const reason = name.startsWith('flux') ? 'left to Flux' : 'manual';
      await eventually(async () => expect((await space.events('ReleaseStuck'))[0]).toContain(reason));
      await send(space, after!);
      await expectDeployed(space, 'again');
    },
  );
});
