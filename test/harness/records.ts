import { gunzipSync, gzipSync } from 'node:zlib';
import { recordName } from '../../src/helm/record.js';
import type { Ref, Space } from './space.js';

export interface Release {
  name: string;
  info: { status: string; last_deployed: string; deleted?: string; description?: string };
  manifest: string;
  version: number;
  namespace: string;
  [field: string]: unknown;
}

/** The JSON text in a record's `data.release`. Tests decode it by themselves, so that they do not trust the product. */
export function decodePayload(stored: string): string {
  return gunzipSync(Buffer.from(atob(stored), 'base64')).toString();
}

export function encodePayload(json: string): string {
  return btoa(gzipSync(json).toString('base64'));
}

export async function payloadOf(space: Space, name: string, revision: number): Promise<string> {
  const { data } = (await space.get(space.record(name, revision)))!;
  return decodePayload(data!.release!);
}

export async function releaseOf(space: Space, name: string, revision: number): Promise<Release> {
  return JSON.parse(await payloadOf(space, name, revision));
}

export function toRecord(release: Release, labels: object = {}) {
  const { name, version, info } = release;
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'helm.sh/release.v1',
    metadata: {
      name: recordName(name, version),
      labels: { owner: 'helm', name, status: info.status, version: String(version), ...labels },
    },
    data: { release: encodePayload(JSON.stringify(release)) },
  };
}

export function revised(
  release: Release,
  info: Partial<Release['info']>,
  version = release.version,
): Release {
  return { ...release, version, info: { ...release.info, ...info } };
}

/** Writes a record as Helm's storage driver does for any program built on it. Gives the warnings. */
export async function store(
  space: Space,
  user: string,
  method: 'POST' | 'PUT' | 'DELETE',
  record: Ref,
): Promise<string[]> {
  const warnings: string[] = [];
  const call = { body: method === 'DELETE' ? {} : record, onWarning: (text: string) => warnings.push(text) };
  await space.client.apiAs(user).call(method, space.path(record, method !== 'POST'), call);
  return warnings;
}
