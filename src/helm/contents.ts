import { ManifestError, parseManifest, type ManifestObject } from './manifest.js';
import { groupKind, isMapping, type ObjectRef } from './object.js';
import { inflate, parsePayload, textOf, UnreadableRecord, type Encoded, type Stamps } from './payload.js';
import type { Operation } from './record.js';

/** An object as a manifest names it: its namespace may be missing, or set on a cluster-scoped kind. */
export interface Listed extends ObjectRef {
  /** The data keys of a ConfigMap or Secret. */
  keys?: string[];
  /** Helm's uninstall leaves it. */
  kept?: true;
}

export interface Hook extends ObjectRef {
  events: string[];
  generateName?: string;
}

/** What decisions need of a payload. It holds names only, so it is safe to keep. */
export interface Contents {
  /** The namespace in the objects' ownership annotation. Flux may keep the record in another. */
  target: string;
  status: string;
  stamps: Stamps;
  objects: Listed[];
  hooks: Hook[];
  fluxLabelled: boolean;
}

export const HOOK_ANNOTATION = 'helm.sh/hook';
export const FLUX_LABEL = 'helm.toolkit.fluxcd.io/name';

export function toListed(object: ManifestObject): Listed {
  const { apiVersion, kind, metadata } = object;
  const ref: Listed = {
    apiVersion,
    kind,
    name: metadata.name ?? '',
    namespace: metadata.namespace || undefined,
  };
  if (metadata.annotations?.['helm.sh/resource-policy'] === 'keep') ref.kept = true;
  if (apiVersion !== 'v1' || (kind !== 'ConfigMap' && kind !== 'Secret')) return ref;
  return {
    ...ref,
    keys: [object.data, object.binaryData, object.stringData].filter(isMapping).flatMap(Object.keys),
  };
}

function readHooks(hooks: unknown): Hook[] {
  return (Array.isArray(hooks) ? hooks : []).filter(isMapping).flatMap((hook) =>
    parseManifest(textOf(hook.manifest)).map((object) => ({
      ...toListed(object),
      generateName: object.metadata.generateName,
      events: Array.isArray(hook.events) ? hook.events.map(textOf) : [],
    })),
  );
}

export function readContents(encoded: Encoded, limit?: number): Contents {
  const payload = parsePayload(inflate(encoded, limit));
  try {
    const objects = parseManifest(textOf(payload.manifest));
    // The copy lets go of the payload, which V8 would otherwise keep alive behind each sliced name.
    return structuredClone({
      target: textOf(payload.namespace),
      status: textOf(payload.info.status),
      stamps: { lastDeployed: textOf(payload.info.last_deployed), deleted: textOf(payload.info.deleted) },
      objects: objects.filter((object) => object.metadata.name).map(toListed),
      hooks: readHooks(payload.hooks),
      fluxLabelled: objects.some((object) => object.metadata.labels?.[FLUX_LABEL]),
    });
  } catch (error) {
    if (error instanceof ManifestError)
      throw new UnreadableRecord(`its manifest is invalid at ${error.message}`);
    throw error;
  }
}

export function hookRunsIn(hook: Hook, operation: Operation): boolean {
  const event = operation === 'uninstall' ? 'delete' : operation;
  return hook.events.includes(`pre-${event}`) || hook.events.includes(`post-${event}`);
}

const indexes = new WeakMap<ObjectRef[], Map<string, ObjectRef>>();

/** The entry of a manifest that names this live object. */
export function findListed<T extends ObjectRef>(
  entries: T[],
  target: string,
  live: ObjectRef,
): T | undefined {
  const key = (ref: ObjectRef, namespace = ''): string => `${groupKind(ref)}/${namespace}/${ref.name}`;
  let index = indexes.get(entries);
  if (!index) {
    index = new Map();
    for (const entry of entries)
      index.set(key(entry), entry).set(key(entry, entry.namespace ?? target), entry);
    indexes.set(entries, index);
  }
  return index.get(key(live, live.namespace)) as T | undefined;
}

export function lists(contents: Contents | undefined, live: ObjectRef): boolean {
  return contents !== undefined && findListed(contents.objects, contents.target, live) !== undefined;
}
