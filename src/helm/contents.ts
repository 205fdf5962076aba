import { commentedOut, KEPT_NOTE } from './manifest-changes.js';
import { parseAcceptedManifest, type ManifestObject } from './manifest.js';
import { groupKind, isMapping, type Metadata, type ObjectRef } from './object.js';
import {
  attemptOf,
  chartOf,
  inflate,
  parsePayload,
  stampsOf,
  textOf,
  type Encoded,
  type Stamps,
} from './payload.js';
import type { Operation } from './record.js';

/** An object as a manifest names it: its namespace may be missing, or set on a cluster-scoped kind. */
export interface Listed extends ObjectRef {
  /** The data keys of a ConfigMap or Secret. */
  keys?: string[];
  /** Helm's uninstall leaves it. */
  kept?: true;
  /** How often the manifest lists it, if more than once. Helm sends one request for each entry. */
  copies?: number;
}

export interface Hook extends ObjectRef {
  events: string[];
  generateName?: string;
  /** The run that wrote the record has reached this hook. */
  started: boolean;
  /** Its policy has Helm delete it when it has succeeded. */
  deletedAfterRun: boolean;
}

/** What decisions need of a payload. It holds names only, so it is safe to keep. */
export interface Contents {
  /** The namespace in the objects' ownership annotation. Flux may keep the record in another. */
  target: string;
  /** The chart's name. */
  chart: string;
  chartVersion: string;
  /** `ssa` or `csa`. Helm 3 leaves it empty. */
  applyMethod: string;
  status: string;
  stamps: Stamps;
  objects: Listed[];
  hooks: Hook[];
  /** Objects that this revision listed until helm-guard commented them out, because they had to be kept. */
  commentedOut: Listed[];
  fluxLabelled: boolean;
  listsLeases: boolean;
  /** Why some of its documents are missing from `objects` and `hooks`, if any are. */
  incomplete?: string;
}

/** What every operation asks of a record. It is small, so it is kept for many. */
export type Summary = Pick<Contents, 'target' | 'chart' | 'chartVersion' | 'fluxLabelled' | 'listsLeases'>;

export const HOOK_ANNOTATION = 'helm.sh/hook';
export const FLUX_LABEL = 'helm.toolkit.fluxcd.io/name';

export function isKeptByPolicy({ annotations }: Metadata): boolean {
  return annotations?.['helm.sh/resource-policy'] === 'keep';
}

export function toListed(object: ManifestObject): Listed {
  const { apiVersion, kind, metadata } = object;
  const ref: Listed = {
    apiVersion,
    kind,
    name: metadata.name ?? '',
    namespace: metadata.namespace || undefined,
  };
  if (isKeptByPolicy(metadata)) ref.kept = true;
  if (apiVersion !== 'v1' || (kind !== 'ConfigMap' && kind !== 'Secret')) return ref;
  return {
    ...ref,
    keys: [object.data, object.binaryData, object.stringData].filter(isMapping).flatMap(Object.keys),
  };
}

function listObjects(objects: ManifestObject[]): Listed[] {
  const entries = new Map<string, Listed>();
  for (const entry of objects.filter(({ metadata }) => metadata.name).map(toListed)) {
    const key = keyOf(entry, entry.namespace);
    const earlier = entries.get(key);
    entries.set(key, earlier ? { ...entry, copies: (earlier.copies ?? 1) + 1 } : entry);
  }
  return [...entries.values()];
}

function readHook(hook: Record<string, unknown>, attempt: string): { hooks: Hook[]; skipped?: Error } {
  const { objects, skipped } = parseAcceptedManifest(textOf(hook.manifest));
  const events = Array.isArray(hook.events) ? hook.events.map(textOf) : [];
  const policies: unknown[] = Array.isArray(hook.delete_policies) ? hook.delete_policies : [];
  // A rollback copies its hooks' last runs from an older revision. Both stamps come from Helm's own clock.
  const startedAt = isMapping(hook.last_run) ? textOf(hook.last_run.started_at) : '';
  const started = Date.parse(startedAt) >= Date.parse(attempt);
  const hooks = objects.map((object) => ({
    ...toListed(object),
    generateName: object.metadata.generateName,
    events,
    started,
    deletedAfterRun: policies.includes('hook-succeeded'),
  }));
  return { hooks, skipped };
}

export function readContents(encoded: Encoded, limit?: number): Contents {
  const payload = parsePayload(inflate(encoded, limit));
  const [status, stamps] = [textOf(payload.info.status), stampsOf(payload)];
  const { objects, skipped } = parseAcceptedManifest(textOf(payload.manifest));
  const read = (Array.isArray(payload.hooks) ? payload.hooks : [])
    .filter(isMapping)
    .map((hook) => readHook(hook, attemptOf(status, stamps)));
  const skippedHook = read.find((hook) => hook.skipped)?.skipped;
  // The copy lets go of the payload, which V8 would otherwise keep alive behind each sliced name.
  return structuredClone({
    target: textOf(payload.namespace),
    ...chartOf(payload),
    applyMethod: textOf(payload.apply_method),
    status,
    stamps,
    objects: listObjects(objects),
    hooks: read.flatMap(({ hooks }) => hooks),
    commentedOut: commentedOut(textOf(payload.manifest), KEPT_NOTE).map(toListed),
    listsLeases: objects.some((object) => groupKind(object) === 'Lease.coordination.k8s.io'),
    fluxLabelled: objects.some((object) => object.metadata.labels?.[FLUX_LABEL]),
    incomplete:
      (skipped && `its manifest is invalid at ${skipped.message}`) ??
      (skippedHook && `a hook's manifest is invalid at ${skippedHook.message}`),
  });
}

export function hookRunsIn(hook: Pick<Hook, 'events'>, operation: Operation): boolean {
  const event = operation === 'uninstall' ? 'delete' : operation;
  return hook.events.includes(`pre-${event}`) || hook.events.includes(`post-${event}`);
}

function keyOf(ref: ObjectRef, namespace = ''): string {
  return `${groupKind(ref)}/${namespace}/${ref.name}`;
}

const indexes = new WeakMap<ObjectRef[], Map<string, ObjectRef>>();

/** The entry of a manifest that names this live object. */
export function findListed<T extends ObjectRef>(
  entries: T[],
  target: string,
  live: ObjectRef,
): T | undefined {
  let index = indexes.get(entries);
  if (!index) {
    index = new Map();
    for (const entry of entries)
      index.set(keyOf(entry), entry).set(keyOf(entry, entry.namespace ?? target), entry);
    indexes.set(entries, index);
  }
  return index.get(keyOf(live, live.namespace)) as T | undefined;
}

export function lists(contents: Pick<Contents, 'objects' | 'target'> | undefined, live: ObjectRef): boolean {
  return contents !== undefined && findListed(contents.objects, contents.target, live) !== undefined;
}

/** The hook of a revision that made this live object. */
export function findHook(
  contents: Contents | undefined,
  live: ObjectRef,
  generateName?: string,
): Hook | undefined {
  if (!contents) return undefined;
  if (!generateName) return findListed(contents.hooks, contents.target, live);
  const sameName = contents.hooks.filter((hook) => hook.generateName === generateName);
  return findListed(sameName, contents.target, { ...live, name: '' });
}
