export type StringMap = Record<string, string>;

/** The name that helm-guard writes under. */
export const FIELD_MANAGER = 'helm-guard';

export interface FieldSet {
  [field: string]: FieldSet;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: FieldSet;
}

export interface Metadata {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: { controller?: boolean }[];
  managedFields?: ManagedFieldsEntry[];
}

/** The part of any Kubernetes object that helm-guard reads. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
  data?: StringMap;
  binaryData?: StringMap;
}

/** Names one object. A live object has no namespace exactly when it is cluster-scoped. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** The kind as kubectl accepts it, such as `Deployment.apps`. */
export function groupKind(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): string {
  const group = groupOf(ref.apiVersion);
  return group ? `${ref.kind}.${group}` : ref.kind;
}

export function describeObject(ref: ObjectRef): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

/** When the API server last stored a change, by its own clock. Timestamps have whole seconds. */
export function lastWritten(metadata: Metadata, subresource?: string): number {
  const times = (metadata.managedFields ?? [])
    .filter((e) => e.subresource === subresource)
    .map((e) => e.time);
  return Math.max(...[metadata.creationTimestamp, ...times].map((time) => Date.parse(time ?? '') || 0));
}

export function managesAnnotation({ fieldsV1 }: ManagedFieldsEntry, key: string): boolean {
  return fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${key}`] !== undefined;
}

/** Timestamps have whole seconds, so this is the latest moment at which the object can have been created. */
export function createdBy(metadata: Metadata): number {
  return Date.parse(metadata.creationTimestamp ?? '') + 999;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
