import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodePayload, encodePayload } from './records.js';
import type { Space } from './space.js';
import { ROOT } from './tools.js';

/** One write that a real client sent, from the API server's audit log. */
export interface Request {
  /** The pod whose token it bore. */
  pod: string;
  userAgent: string;
  method: string;
  path: string;
  body?: { data?: { release?: string } };
  /** The API server's answer. */
  code: number;
}

export const RECORDINGS = join(ROOT, 'test/recordings');
const METHODS: Record<string, string> = { create: 'POST', update: 'PUT', patch: 'PATCH', delete: 'DELETE' };

/** What the accounts of the namespace `RECORDED` wrote to a namespace's releases and their objects. */
function requestsIn({ client, name }: Space): Request[] {
  const lines = readFileSync(join(client.dir, 'audit.log'), 'utf8').split('\n').slice(0, -1);
  return lines
    .map((line) => JSON.parse(line))
    .filter(({ level, objectRef }) => level === 'Request' && objectRef.namespace === name)
    .filter(({ objectRef }) => objectRef.resource !== 'events' && !objectRef.apiGroup?.endsWith('fluxcd.io'))
    .filter(({ objectRef }) => objectRef.name !== 'werf-synchronization')
    .map((entry) => ({
      pod: entry.user.extra['authentication.kubernetes.io/pod-name'][0],
      userAgent: entry.userAgent,
      method: METHODS[entry.verb]!,
      path: entry.requestURI,
      body: entry.requestObject,
      code: entry.responseStatus.code,
    }));
}

/** The requests without what differs between two runs of one scenario, in an order that does not either. */
export function outlineOf(space: Space): string[] {
  // How often Flux looks for drift depends on timing.
  return requestsIn(space)
    .filter(({ path }) => !path.includes('dryRun'))
    .map(({ method, path, code }) => `${method} ${path.replace(space.name, '')} ${code}`)
    .toSorted();
}

/** With `TEST_RECORD=1`, stores what a client sent, for `make test` to replay. */
export async function record(name: string, space: Space): Promise<void> {
  if (!process.env.TEST_RECORD) return;
  // The API server logs a request just after it has answered it.
  await sleep(1000);
  const lines = requestsIn(space).map((sent) => `${JSON.stringify(sent)}\n`);
  writeFileSync(join(RECORDINGS, `${name}.jsonl`), lines.join(''));
}

const TIMESTAMP = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=[.\d]*Z)/g;

/** Moves the times in the records so that the latest is now. helm-guard takes an old record for a restored backup. */
function moveToPresent(requests: Request[]): void {
  const records = requests.flatMap(({ body }) => (body?.data?.release ? [body.data] : []));
  const payloads = records.map(({ release }) => decodePayload(release!));
  const secondsOf = (time: string) => Date.parse(`${time}Z`) / 1000;
  const shift = Math.floor(Date.now() / 1000) - Math.max(...payloads.join().match(TIMESTAMP)!.map(secondsOf));
  // Go writes the year 1 for a time that is not set.
  const moved = (time: string) =>
    time.startsWith('0001') ? time : new Date((secondsOf(time) + shift) * 1000).toISOString().slice(0, 19);
  for (const [index, data] of records.entries())
    data.release = encodePayload(payloads[index]!.replaceAll(TIMESTAMP, moved));
}

export function readRecording(name: string): { namespace: string; requests: Request[] } {
  const lines = readFileSync(join(RECORDINGS, `${name}.jsonl`), 'utf8')
    .trim()
    .split('\n');
  const requests = lines.map((line): Request => JSON.parse(line));
  moveToPresent(requests);
  return { namespace: /namespaces\/([^/]+)/.exec(requests[0]!.path)![1]!, requests };
}

/** The audit log has no content type, so the kind of a patch is told from its shape. */
function contentTypeOf({ method, path, body }: Request): string {
  if (method !== 'PATCH') return 'application/json';
  if (Array.isArray(body)) return 'application/json-patch+json';
  return path.includes('force=') ? 'application/apply-patch+yaml' : 'application/merge-patch+json';
}

/** Another control plane gave out these. */
function withoutIdentity(key: string, value: unknown): unknown {
  return key === 'uid' || key === 'resourceVersion' ? undefined : value;
}

/** Sends a request again, and gives the API server's answer. */
export async function replay({ client }: Space, user: string, recorded: Request) {
  const file = (name: string) => readFileSync(join(client.dir, name), 'utf8');
  const body = JSON.stringify(recorded.body, withoutIdentity) ?? '';
  const headers = {
    authorization: `Bearer ${client.tokenOf(user)}`,
    // The API server names the field manager after it.
    'user-agent': recorded.userAgent,
    'content-type': contentTypeOf(recorded),
    'content-length': Buffer.byteLength(body),
  };
  const outgoing = request(file('server') + recorded.path, {
    method: recorded.method,
    headers,
    ca: file('ca.crt'),
  });
  const [response] = (await once(outgoing.end(body), 'response')) as [IncomingMessage];
  return { code: response.statusCode, warning: response.headers.warning, text: await text(response) };
}
