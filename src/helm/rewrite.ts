import { applyEdits, modify } from 'jsonc-parser';
import type { KubeObject } from './object.js';
import { deflate, encodedIn, inflate, parsePayload } from './payload.js';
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
