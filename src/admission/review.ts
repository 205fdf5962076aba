import * as v from 'valibot';
import type { Finding } from '../findings/finding.js';
import { FIELD_MANAGER, isMapping, type KubeObject, type ObjectRef } from '../helm/object.js';
import { DRIVERS, operationOf, readRecord, type ReleaseId, type Revision } from '../helm/record.js';
import type { Patch } from '../mutators/metadata-patch.js';
import type { Kind } from '../kube/discovery.js';
import { UserInfoSchema, type UserInfo } from '../lock/caller.js';
import type { Mode } from '../policy/policy.js';

export class MalformedReview extends Error {}

/** The parts of an AdmissionReview's request that helm-guard reads. */
export interface Review {
  uid: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  ref: ObjectRef;
  kind: Kind;
  user: UserInfo;
  dryRun: boolean;
  /** The object that is written or deleted. */
  object: KubeObject;
  /** For an update, what it replaces. */
  old?: KubeObject;
  options: { fieldManager?: string; propagationPolicy?: string };
  /** A subresource, or one of many objects in a collection delete. Neither is ever Helm's doing. */
  incidental: boolean;
}

/** What came of a review, before the mode has had its say. */
export interface Outcome {
  findings: Finding[];
  mode: Mode;
  patch?: Patch;
  /** Helm swallows this refusal's message, so it must travel as a warning too. */
  swallowed?: boolean;
}

export const CLEAN: Outcome = { findings: [], mode: 'enforce' };

const text = v.string('must be a string');
const name = v.pipe(text, v.nonEmpty('must not be empty'));
// These two check in place, since a copy would drop a key such as `__proto__` from a user's object.
const stringMap = v.nullish(
  v.custom(
    (value) => isMapping(value) && Object.values(value).every((item) => typeof item === 'string'),
    'must map strings to strings',
  ),
);
const Metadata = v.object({
  name: v.nullish(text),
  generateName: v.nullish(text),
  labels: stringMap,
  annotations: stringMap,
  ownerReferences: v.nullish(v.array(v.object({}))),
  managedFields: v.nullish(v.array(v.object({ manager: v.nullish(text) }))),
});
const kubeObject = v.custom<KubeObject>(
  (value) => isMapping(value) && v.is(Metadata, value.metadata),
  'must be an object with valid metadata',
);

const Request = v.object({
  uid: name,
  operation: v.picklist(
    ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'],
    'must be CREATE, UPDATE, DELETE or CONNECT',
  ),
  kind: v.object({ kind: name }),
  resource: v.object({ group: v.optional(text), version: name, resource: name }),
  subResource: v.optional(text),
  name: v.optional(text),
  namespace: v.optional(text),
  userInfo: UserInfoSchema,
  dryRun: v.nullish(v.boolean('must be a boolean'), false),
  object: v.optional(v.unknown()),
  oldObject: v.optional(v.unknown()),
  options: v.nullish(v.object({ fieldManager: v.optional(text), propagationPolicy: v.optional(text) }), {}),
});
const Body = v.pipe(
  v.custom<object>(isMapping, 'must be an object'),
  v.object({
    apiVersion: v.literal('admission.k8s.io/v1', 'must be admission.k8s.io/v1'),
    kind: v.literal('AdmissionReview', 'must be AdmissionReview'),
    request: Request,
  }),
);

/** Valibot's own messages quote the value, which may be a user's data. */
const CONFIG: v.Config<v.BaseIssue<unknown>> = {
  abortEarly: true,
  message: ({ type, input }) => (input === undefined ? 'is missing' : `must be of type ${type}`),
};

function parse<T>(schema: v.GenericSchema<unknown, T>, value: unknown, where: string): T {
  const { success, output, issues } = v.safeParse(schema, value, CONFIG);
  if (!success) throw new MalformedReview(`${v.getDotPath(issues[0]) ?? where} ${issues[0].message}`);
  return output;
}

export function parseReview(body: unknown): Review {
  const { request } = parse(Body, body, 'the body');
  const { uid, operation, resource, userInfo: user, dryRun, options } = request;
  const { kind } = request.kind;
  const apiVersion = resource.group ? `${resource.group}/${resource.version}` : resource.version;
  const incidental =
    operation === 'CONNECT' || Boolean(request.subResource) || (operation === 'DELETE' && !request.name);
  const read = (field: 'object' | 'oldObject'): KubeObject =>
    incidental ? { metadata: {} } : parse(kubeObject, request[field], `request.${field}`);
  const object = read(operation === 'DELETE' ? 'oldObject' : 'object');
  // A request for a Namespace carries that namespace's own name.
  const namespace = kind === 'Namespace' && apiVersion === 'v1' ? undefined : request.namespace;
  return {
    uid,
    operation,
    ref: { apiVersion, kind, name: object.metadata.name ?? '', namespace: namespace || undefined },
    kind: { apiVersion, plural: resource.resource },
    user,
    dryRun,
    object,
    old: operation === 'UPDATE' ? read('oldObject') : undefined,
    options,
    incidental,
  };
}

/** The record of Helm's that a review is about, if it is about one. */
export function recordIn({ kind, object, ref }: Review): { id: ReleaseId; revision: Revision } | undefined {
  const driver = kind.apiVersion === 'v1' ? DRIVERS.find((name) => name === kind.plural) : undefined;
  return driver && readRecord(driver, { ...object.metadata, namespace: ref.namespace });
}

/** Helm names its own binary as field manager. A program that embeds Helm names itself. */
export function isFromHelm({ options }: Review): boolean {
  return options.fieldManager === 'helm';
}

/** A person's write, by kubectl or by one of our commands. */
export function isFromKubectl({ options: { fieldManager } }: Review): boolean {
  return fieldManager !== undefined && (fieldManager.startsWith('kubectl') || fieldManager === FIELD_MANAGER);
}

/** One of our commands marks an open record failed. */
export function isUnlockByCommand({ options, object, old }: Review): boolean {
  const fails =
    object.metadata.labels?.status === 'failed' && operationOf(old?.metadata.labels?.status) !== undefined;
  return fails && options.fieldManager === FIELD_MANAGER;
}

/** Records allow a sharper test: Helm's storage names no field manager and no propagation policy. */
export function isFromStorageDriver({ options }: Review): boolean {
  return !options.fieldManager && !options.propagationPolicy;
}
