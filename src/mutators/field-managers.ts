import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER, type FieldSet, type ManagedFieldsEntry, type Metadata } from '../helm/object.js';
import { MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE } from '../helm/ownership.js';
import type { Patch } from './metadata-patch.js';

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
 * Field managers under which Helm 4's server-side apply neither conflicts nor prunes data. Helm gets the
 * former applier's pod template too: merging two templates can give an invalid one, such as a volume
 * with two sources. All other fields are left without a manager, and so stay.
 */
export function handFieldsToHelm(
  apiVersion: string,
  entries: ManagedFieldsEntry[] = [],
): ManagedFieldsEntry[] {
  const templates = entries
    .filter((entry) => !entry.subresource)
    .flatMap((entry) => podTemplateFields(entry) ?? []);
  // The applier owns most of the template; `kubectl rollout restart` and the like own a field or two.
  const [applied] = templates.toSorted((a, b) => JSON.stringify(b).length - JSON.stringify(a).length);
  const fieldsV1 = { ...OWNERSHIP_FIELDS, ...applied };
  return [
    { manager: 'helm', operation: 'Apply', apiVersion, fieldsType: 'FieldsV1', fieldsV1 },
    ...entries.filter((entry) => entry.subresource === 'status'),
  ];
}

/** Whether Helm 4 would neither conflict with this entry nor prune by it. Our own patches add one. */
function isHarmless(entry: ManagedFieldsEntry): boolean {
  const { manager, operation, subresource, fieldsV1 } = entry;
  if (subresource === 'status' || manager === FIELD_MANAGER) return true;
  const { 'f:metadata': _metadata, ...owned } = fieldsV1 ?? {};
  return (
    manager === 'helm' && operation === 'Apply' && isDeepStrictEqual(owned, podTemplateFields(entry) ?? {})
  );
}

export function fieldManagersPatch(apiVersion: string, { managedFields }: Metadata): Patch {
  // With no entries at all, the API server makes one up that owns everything.
  if (managedFields?.length && managedFields.every(isHarmless)) return [];
  return [{ op: 'add', path: '/metadata/managedFields', value: handFieldsToHelm(apiVersion, managedFields) }];
}
