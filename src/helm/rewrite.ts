import { applyEdits, modify } from 'jsonc-parser';
import { lists, toListed } from './contents.js';
import { commentOut, type ManifestObject } from './manifest.js';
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

/** The record with these objects commented out of its manifest, and nothing else changed. Nothing if none was. */
export function withObjectsCommentedOut(
  driver: Driver,
  record: KubeObject,
  refs: ObjectRef[],
  note: string,
): KubeObject | undefined {
  const json = inflate(encodedIn(driver, record));
  const payload = parsePayload(json);
  const target = textOf(payload.namespace) || (record.metadata.namespace ?? '');
  const unwanted = (object: ManifestObject): boolean => {
    const listing = { objects: [toListed(object)], target };
    return refs.some((ref) => ref.name === object.metadata.name && lists(listing, ref));
  };
  const manifest = commentOut(textOf(payload.manifest), unwanted, note);
  if (manifest === payload.manifest) return undefined;
  const release = deflate(driver, applyEdits(json, modify(json, ['manifest'], manifest, {})));
  return { ...record, data: { ...record.data, release } };
}
