import type { Finding } from '../findings/finding.js';
import { FIELD_MANAGER, isMapping, type KubeObject, type ObjectRef } from '../helm/object.js';
import type { Patch } from '../mutators/metadata-patch.js';
import type { Kind } from '../kube/discovery.js';
import type { UserInfo } from '../lock/caller.js';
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

function mapping(value: unknown, path: string): Record<string, unknown> {
  if (!isMapping(value)) throw new MalformedReview(`${path} must be an object`);
  return value;
}

function text(value: unknown, path: string): string {
  if (typeof value !== 'string' || !value) throw new MalformedReview(`${path} must be a non-empty string`);
  return value;
}

function kubeObject(value: unknown, path: string): KubeObject {
  mapping(mapping(value, path).metadata, `${path}.metadata`);
  return value as KubeObject;
}

export function parseReview(body: unknown): Review {
  const review = mapping(body, 'the body');
  if (review.apiVersion !== 'admission.k8s.io/v1' || review.kind !== 'AdmissionReview') {
    throw new MalformedReview('the body must be an AdmissionReview of admission.k8s.io/v1');
  }
  const request = mapping(review.request, 'request');
  const uid = text(request.uid, 'request.uid');
  const { operation } = request;
  if (operation !== 'CREATE' && operation !== 'UPDATE' && operation !== 'DELETE' && operation !== 'CONNECT') {
    throw new MalformedReview('request.operation must be CREATE, UPDATE, DELETE or CONNECT');
  }
  const kind = text(mapping(request.kind, 'request.kind').kind, 'request.kind.kind');
  const resource = mapping(request.resource, 'request.resource');
  const version = text(resource.version, 'request.resource.version');
  const apiVersion = resource.group
    ? `${text(resource.group, 'request.resource.group')}/${version}`
    : version;
  const user = mapping(request.userInfo, 'request.userInfo');
  const field = operation === 'DELETE' ? 'oldObject' : 'object';
  const incidental =
    operation === 'CONNECT' || Boolean(request.subResource) || (operation === 'DELETE' && !request.name);
  const object = incidental ? { metadata: {} } : kubeObject(request[field], `request.${field}`);
  // A request for a Namespace carries that namespace's own name.
  const namespace = kind === 'Namespace' && apiVersion === 'v1' ? undefined : request.namespace;
  return {
    uid,
    operation,
    ref: {
      apiVersion,
      kind,
      name: object.metadata.name ?? '',
      namespace: namespace ? text(namespace, 'request.namespace') : undefined,
    },
    kind: { apiVersion, plural: text(resource.resource, 'request.resource.resource') },
    user: { ...user, username: text(user.username, 'request.userInfo.username') },
    dryRun: request.dryRun === true,
    object,
    old:
      operation === 'UPDATE' && !incidental ? kubeObject(request.oldObject, 'request.oldObject') : undefined,
    options: isMapping(request.options) ? request.options : {},
    incidental,
  };
}

/** A person's write. Helm names its own binary or its host program as field manager. */
export function isByHand({ options: { fieldManager } }: Review): boolean {
  return fieldManager !== undefined && (fieldManager.startsWith('kubectl') || fieldManager === FIELD_MANAGER);
}

/** Records allow a sharper test: Helm's storage names no field manager and no propagation policy. */
export function isFromStorageDriver({ options }: Review): boolean {
  return !options.fieldManager && !options.propagationPolicy;
}
