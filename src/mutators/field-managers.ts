import { isDeepStrictEqual } from 'node:util';
import jsonPatch from 'fast-json-patch';
import {
  FIELD_MANAGER,
  managesAnnotation,
  type FieldSet,
  type ManagedFieldsEntry,
  type Metadata,
} from '../helm/object.js';
import { MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE } from '../helm/ownership.js';
import type { Patch } from './metadata-patch.js';

const HELM = 'helm';

const OWNERSHIP_FIELDS: FieldSet = {
  'f:metadata': {
    'f:annotations': { [`f:${RELEASE_NAME}`]: {}, [`f:${RELEASE_NAMESPACE}`]: {} },
    'f:labels': { [`f:${MANAGED_BY}`]: {} },
  },
};

/** The fields that an entry owns under a pod template. Only built-in workloads are known to have one. */
function podTemplateFields({ apiVersion, fieldsV1 }: ManagedFieldsEntry): FieldSet | undefined {
  if (apiVersion !== 'apps/v1' && apiVersion !== 'batch/v1') return undefined;
  const spec = fieldsV1?.['f:spec'];
  if (spec?.['f:template']) return { 'f:spec': { 'f:template': spec['f:template'] } };
  const template = spec?.['f:jobTemplate']?.['f:spec']?.['f:template'];
  return template && { 'f:spec': { 'f:jobTemplate': { 'f:spec': { 'f:template': template } } } };
}

/**
 * The field manager that the writer of a record most likely applies under. The API server names a record's
 * manager after the client's user agent, which is `Helm` for the command line and else the program's own name.
 */
export function applierOf({ managedFields }: Metadata): string {
  const manager = managedFields?.[0]?.manager ?? HELM;
  return manager === 'Helm' || manager.startsWith('kubectl') ? HELM : manager;
}

/** Whether an entry is the one that adoption made up: it has no time, and owns only what adoption gives. */
export function isPlaceholder(entry: ManagedFieldsEntry): boolean {
  const { operation, subresource, time, fieldsV1 } = entry;
  const given = { ...OWNERSHIP_FIELDS, ...podTemplateFields(entry) };
  return operation === 'Apply' && !subresource && !time && isDeepStrictEqual(fieldsV1, given);
}

/** Whether an entry comes from an apply of Helm's library, which always sets the ownership annotations. */
export function isHelmsApply(entry: ManagedFieldsEntry): boolean {
  return entry.operation === 'Apply' && !entry.subresource && managesAnnotation(entry, RELEASE_NAME);
}

/** What a program that embeds Helm has applied itself is left alone, so that it can still prune those fields. */
function isAppliedByEmbeddingProgram(entry: ManagedFieldsEntry, manager: string): boolean {
  const applied = entry.operation === 'Apply' && !entry.subresource && !isPlaceholder(entry);
  return applied && entry.manager === manager && manager !== HELM;
}

/**
 * Field managers under which Helm 4's server-side apply neither conflicts nor prunes data. Helm gets the
 * former applier's pod template too: merging two templates can give an invalid one, such as a volume
 * with two sources. All other fields are left without a manager, and so stay.
 */
export function handFieldsToHelm(
  apiVersion: string,
  entries: ManagedFieldsEntry[] = [],
  manager = HELM,
): ManagedFieldsEntry[] {
  const status = entries.filter((entry) => entry.subresource === 'status');
  const own = entries.find((entry) => isAppliedByEmbeddingProgram(entry, manager));
  if (own) return [own, ...status];
  const templates = entries
    .filter((entry) => !entry.subresource)
    .flatMap((entry) => podTemplateFields(entry) ?? []);
  // The applier owns most of the template; `kubectl rollout restart` and the like own a field or two.
  const [applied] = templates.toSorted((a, b) => JSON.stringify(b).length - JSON.stringify(a).length);
  const fieldsV1 = { ...OWNERSHIP_FIELDS, ...applied };
  return [{ manager, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1', fieldsV1 }, ...status];
}

/** Whether Helm 4 would neither conflict with this entry nor prune by it. Our own patches add one. */
function isHarmless(entry: ManagedFieldsEntry, applier: string): boolean {
  const { manager, operation, subresource, fieldsV1 } = entry;
  if (subresource === 'status' || manager === FIELD_MANAGER || isAppliedByEmbeddingProgram(entry, applier))
    return true;
  const { 'f:metadata': _metadata, ...owned } = fieldsV1 ?? {};
  return (
    manager === applier && operation === 'Apply' && isDeepStrictEqual(owned, podTemplateFields(entry) ?? {})
  );
}

export function fieldManagersPatch(apiVersion: string, { managedFields }: Metadata, manager = HELM): Patch {
  // With no entries at all, the API server makes one up that owns everything.
  if (managedFields?.length && managedFields.every((entry) => isHarmless(entry, manager))) return [];
  return [
    {
      op: 'add',
      path: '/metadata/managedFields',
      value: handFieldsToHelm(apiVersion, managedFields, manager),
    },
  ];
}

/**
 * Whoever moves an object by hand becomes the field manager of its ownership annotations. This takes those
 * fields from them, because a rollback's apply would conflict there.
 */
export function dropOwnershipManagersPatch({ managedFields = [] }: Metadata): Patch {
  return managedFields.flatMap((entry, index) =>
    [RELEASE_NAME, RELEASE_NAMESPACE]
      .filter((key) => entry.operation === 'Update' && managesAnnotation(entry, key))
      .map((key) => ({
        op: 'remove' as const,
        path: `/metadata/managedFields/${index}/fieldsV1/f:metadata/f:annotations/f:${jsonPatch.escapePathComponent(key)}`,
      })),
  );
}
