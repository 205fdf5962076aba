import { applyEdits, modify } from 'jsonc-parser';
import { lists, toListed } from './contents.js';
import { append, commentOut, restore } from './manifest-changes.js';
import type { ManifestObject } from './manifest.js';
import type { KubeObject, ObjectRef } from './object.js';
import { deflate, encodedIn, inflate, parsePayload, textOf } from './payload.js';
import { UNLOCK_ANNOTATION, type Driver } from './record.js';

/**
 * The record with a new status in label and payload. The JSON is edited as text, so that unknown fields,
 * key order and number literals stay byte for byte.
 */
export function withStatus(
  driver: Driver,
  record: KubeObject,
  status: string,
  description?: string,
): KubeObject {
  let json = inflate(encodedIn(driver, record));
  parsePayload(json);
  for (const [field, value] of Object.entries({ status, description })) {
    if (value !== undefined) json = applyEdits(json, modify(json, ['info', field], value, {}));
  }
  const { [UNLOCK_ANNOTATION]: _served, ...annotations } = record.metadata.annotations ?? {};
  return {
    ...record,
    metadata: { ...record.metadata, annotations, labels: { ...record.metadata.labels, status } },
    data: { ...record.data, release: deflate(driver, json) },
  };
}

export type ManifestChange =
  { action: 'comment-out' | 'restore'; note: string } | { action: 'append'; from: KubeObject };

/** The record with these objects changed in its manifest, and nothing else. Nothing if the manifest stays. */
export function withManifestChange(
  driver: Driver,
  record: KubeObject,
  refs: ObjectRef[],
  change: ManifestChange,
): KubeObject | undefined {
  const json = inflate(encodedIn(driver, record));
  const payload = parsePayload(json);
  const target = textOf(payload.namespace) || (record.metadata.namespace ?? '');
  const chosen = (object: ManifestObject): boolean => {
    const listing = { objects: [toListed(object)], target };
    return refs.some((ref) => ref.name === object.metadata.name && lists(listing, ref));
  };
  const text = textOf(payload.manifest);
  const manifest =
    change.action === 'append'
      ? append(text, chosen, textOf(parsePayload(inflate(encodedIn(driver, change.from))).manifest))
      : (change.action === 'restore' ? restore : commentOut)(text, chosen, change.note);
  if (manifest === text) return undefined;
  const release = deflate(driver, applyEdits(json, modify(json, ['manifest'], manifest, {})));
  return { ...record, data: { ...record.data, release } };
}
