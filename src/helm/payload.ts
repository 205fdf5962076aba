import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { isMapping, type KubeObject } from './object.js';
import type { Driver } from './record.js';

/** Six times the largest public chart that we know of. */
export const MAX_PAYLOAD_BYTES = 32 * 2 ** 20;

/** Its message never quotes the payload, which holds values and Secret data. */
export class UnreadableRecord extends Error {}
export class OversizedRecord extends UnreadableRecord {}

/** A record's `data.release` as the API server sends it. */
export interface Encoded {
  driver: Driver;
  data: string;
}

export function encodedIn(driver: Driver, record: KubeObject): Encoded {
  return { driver, data: record.data?.release ?? '' };
}

/** The fields of `info` that tell one run of Helm from another. */
export interface Stamps {
  lastDeployed: string;
  deleted: string;
  /** The start of the description, which tells a new report of failure from a copy of the stored one. */
  summary: string;
}

const SUMMARY_LENGTH = 24;
export const NO_STAMPS: Stamps = { lastDeployed: '', deleted: '', summary: '' };

/** How helm-guard starts the description of a record that it marks failed. It fills a summary exactly. */
export const RECOVERED = 'Recovered by helm-guard:';

export interface Payload {
  namespace?: unknown;
  info: Record<string, unknown>;
  apply_method?: unknown;
  chart?: unknown;
  config?: unknown;
  manifest?: unknown;
  hooks?: unknown;
}

function unwrap({ driver, data }: Encoded): Buffer {
  return Buffer.from(driver === 'secrets' ? Buffer.from(data, 'base64').toString('latin1') : data, 'base64');
}

function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function inflate(encoded: Encoded, limit = MAX_PAYLOAD_BYTES): string {
  const bytes = unwrap(encoded);
  try {
    return (
      isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: limit, chunkSize: 65536 }) : bytes
    ).toString();
  } catch (error) {
    if (error instanceof RangeError) throw new OversizedRecord(`it inflates past ${limit / 2 ** 20} MiB`);
    throw new UnreadableRecord('its gzip stream is damaged');
  }
}

export function deflate(driver: Driver, json: string): string {
  const inner = gzipSync(json, { level: 9 }).toString('base64');
  return driver === 'secrets' ? Buffer.from(inner).toString('base64') : inner;
}

export function parsePayload(json: string): Payload {
  let payload: unknown;
  try {
    payload = JSON.parse(json);
  } catch {
    throw new UnreadableRecord('its payload is not base64 of JSON');
  }
  if (!isMapping(payload) || !isMapping(payload.info)) throw new UnreadableRecord('its payload has no info');
  return { ...payload, info: payload.info };
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function chartOf({ chart }: Payload): { chart: string; chartVersion: string } {
  const metadata = isMapping(chart) && isMapping(chart.metadata) ? chart.metadata : {};
  return { chart: textOf(metadata.name), chartVersion: textOf(metadata.version) };
}

export function stampsOf({ info }: Payload): Stamps {
  return {
    lastDeployed: textOf(info.last_deployed),
    deleted: textOf(info.deleted),
    summary: textOf(info.description).slice(0, SUMMARY_LENGTH),
  };
}

const LEADING_STAMPS = new RegExp(
  String.raw`^\{"name":"[^"\\]*","info":\{(?:"first_deployed":"[^"\\]*",)?"last_deployed":"([^"\\]*)",(?:"deleted":"([^"\\]*)",)?` +
    String.raw`"(?:description":"((?:[^"\\]|\\u\w{4}|\\.){0,${SUMMARY_LENGTH}})|status")`,
);

/**
 * Reads the stamps from the first kilobyte, where Go's encoder puts them, so that a status update costs
 * the same for any chart. Gives nothing for a payload that is laid out otherwise.
 */
export function peekStamps({ driver, data }: Encoded): Stamps | undefined {
  const bytes = unwrap({ driver, data: data.slice(0, 1024) });
  try {
    const start = isGzip(bytes) ? gunzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH }) : bytes;
    const [, lastDeployed, deleted = '', quoted = ''] =
      LEADING_STAMPS.exec(start.toString('utf8', 0, 512)) ?? [];
    const summary = textOf(JSON.parse(`"${quoted}"`));
    return lastDeployed === undefined ? undefined : { lastDeployed, deleted, summary };
  } catch {
    return undefined;
  }
}

/**
 * The stamp of the run that wrote a record. Helm's uninstall keeps the revision's `last_deployed` and stamps
 * `deleted` anew on every run. Nelm's never sets `deleted`, and moves `last_deployed` instead.
 */
export function attemptOf(status: string, stamps: Stamps): string {
  const uninstalls = status === 'uninstalling' || status === 'uninstalled';
  return (uninstalls && stamps.deleted) || stamps.lastDeployed;
}
