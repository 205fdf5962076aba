import { applyEdits, modify } from 'jsonc-parser';
import { lists, toListed } from './contents.js';
import { append, commentOut, restore, setApiVersion } from './manifest-changes.js';
import { parseAcceptedManifest, type ManifestObject } from './manifest.js';
import { type KubeObject, type ObjectRef } from './object.js';
import { MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, type Owner } from './ownership.js';
import { deflate, encodedIn, inflate, parsePayload, textOf } from './payload.js';
import { HEARTBEAT_KEY, recordName, UNLOCK_ANNOTATION, type Driver, type ReleaseId } from './record.js';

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
  const {
    [UNLOCK_ANNOTATION]: _served,
    [HEARTBEAT_KEY]: _ended,
    ...annotations
  } = record.metadata.annotations ?? {};
  return {
    ...record,
    metadata: { ...record.metadata, annotations, labels: { ...record.metadata.labels, status } },
    data: { ...record.data, release: deflate(driver, json) },
  };
}

/** A new record with the same content under a later revision's number. */
export function asRevision(
  id: ReleaseId,
  record: KubeObject,
  revision: number,
  description: string,
): KubeObject {
  const { metadata, data, ...rest } = withStatus(id.driver, record, 'deployed', description);
  const json = inflate(encodedIn(id.driver, { metadata, data }));
  return {
    ...rest,
    metadata: {
      name: recordName(id.name, revision),
      labels: { ...metadata.labels, version: String(revision) },
    },
    data: { ...data, release: deflate(id.driver, applyEdits(json, modify(json, ['version'], revision, {}))) },
  };
}

export type ManifestChange =
  /** `rollbackHooks` are among the objects, and a rollback to the revision must still give them its content. */
  | { action: 'comment-out'; note: string; rollbackHooks?: ObjectRef[] }
  | { action: 'restore'; note: string }
  | { action: 'set-api-version'; apiVersion: string }
  | { action: 'append'; from: KubeObject };

/** A hook that replaces the object before a rollback. Helm adds no ownership metadata to a hook, so this does. */
function rollbackHookOf(object: ManifestObject, release: Owner): object {
  const { labels, annotations } = object.metadata;
  const metadata = {
    ...object.metadata,
    labels: { ...labels, [MANAGED_BY]: 'Helm' },
    annotations: { ...annotations, [RELEASE_NAME]: release.name, [RELEASE_NAMESPACE]: release.namespace },
  };
  return {
    name: metadata.name,
    kind: object.kind,
    path: 'added-by-helm-guard',
    manifest: JSON.stringify({ ...object, metadata }),
    events: ['pre-rollback'],
    delete_policies: ['before-hook-creation'],
  };
}

function changed(
  driver: Driver,
  text: string,
  chosen: (object: ManifestObject) => boolean,
  change: ManifestChange,
): string {
  switch (change.action) {
    case 'append':
      return append(text, chosen, textOf(parsePayload(inflate(encodedIn(driver, change.from))).manifest));
    case 'set-api-version':
      return setApiVersion(text, chosen, change.apiVersion);
    case 'restore':
      return restore(text, chosen, change.note);
    case 'comment-out':
      return commentOut(text, chosen, change.note);
  }
}

/** The record with these objects changed in its manifest. Nothing if the manifest stays. */
export function withManifestChange(
  driver: Driver,
  record: KubeObject,
  refs: ObjectRef[],
  change: ManifestChange,
): KubeObject | undefined {
  let json = inflate(encodedIn(driver, record));
  const payload = parsePayload(json);
  const target = textOf(payload.namespace) || (record.metadata.namespace ?? '');
  const among =
    (wanted: ObjectRef[]) =>
    (object: ManifestObject): boolean => {
      const listing = { objects: [toListed(object)], target };
      return wanted.some((ref) => ref.name === object.metadata.name && lists(listing, ref));
    };
  const text = textOf(payload.manifest);
  const manifest = changed(driver, text, among(refs), change);
  if (manifest === text) return undefined;
  json = applyEdits(json, modify(json, ['manifest'], manifest, {}));
  if (change.action === 'comment-out' && change.rollbackHooks?.length) {
    const release = { namespace: target, name: record.metadata.labels?.name ?? '' };
    for (const object of parseAcceptedManifest(text).objects.filter(among(change.rollbackHooks)))
      json = applyEdits(json, modify(json, ['hooks', -1], rollbackHookOf(object, release), {}));
  }
  return { ...record, data: { ...record.data, release: deflate(driver, json) } };
}
