import type { ManifestObject } from '../helm/manifest.js';
import type { KubeObject } from '../helm/object.js';
import { recordName } from '../helm/record.js';
import { PROBE_LABEL } from '../policy/settings.js';
import { ApiError, METADATA, type Kube } from '../kube/client.js';
import { collectionPath, type Live } from './objects.js';
import { pathOf } from '../kube/paths.js';

/** What an apply would meet. Fields are named, and their values never are. */
export interface Trial {
  immutable: string[];
  conflicts: { field: string; manager: string }[];
  /** Fields that the API server rejects, whatever the live object holds. */
  invalid: string[];
  /** Fields that do not fit the kind's schema. Only a server-side apply is sure to fail on them. */
  untyped: string[];
  /** The caller may not patch the object, which even a dry run needs. */
  forbidden?: boolean;
  /** The object as it would be stored. */
  result?: KubeObject;
}

type Target = Pick<Live, 'ref' | 'resource'>;

const IMMUTABLE = /immutable|cannot change|may not change|may not be changed|updates to .* are forbidden/;

function bodyOf({ ref }: Target, wanted: ManifestObject): ManifestObject {
  return { ...wanted, metadata: { ...wanted.metadata, namespace: ref.namespace } };
}

/** Gives the API server's refusal, and throws if there was no answer. */
function refusal(error: unknown): ApiError {
  if (error instanceof ApiError && error.status !== 0) return error;
  throw error;
}

function rejectedFields({ status, causes }: ApiError, wanted: (message: string) => boolean): string[] {
  const fields = causes.flatMap(({ field, message = '' }) => (field && wanted(message) ? field : []));
  return status === 422 ? [...new Set(fields)] : [];
}

/** The API server gives no causes for these, so the paths are taken from its message. */
function untypedFields({ message }: ApiError): string[] {
  if (!message.includes('failed to create typed patch object')) return [];
  const paths = message.matchAll(/(?:\): |^ +)(\.\S+): (?:field not declared|expected |duplicate entries)/gm);
  return [...new Set(Array.from(paths, ([, path = '']) => path.replace(/\[.*?\]/g, '[]')))];
}

/** A merge moves list items, so paths are compared without their indexes. */
function isWithin(path: string, field: string): boolean {
  const plain = (text: string): string => `${text.replace(/^\.|\[.*?\]/g, '')}.`;
  return plain(path).startsWith(plain(field));
}

/**
 * Creates a manifest's object without storing it, and gives the fields that fail validation. Other refusals
 * prove nothing: the object may need a namespace or an account that Helm creates first.
 */
export async function tryCreate(kube: Kube, target: Target, wanted: ManifestObject): Promise<string[]> {
  const call = { body: bodyOf(target, wanted), query: { dryRun: 'All' }, accept: METADATA };
  const answer = await kube
    .call('POST', collectionPath(target.resource, target.ref.namespace), call)
    .catch(refusal);
  if (!(answer instanceof ApiError)) return [];
  const mistyped = /cannot unmarshal .*? into Go struct field \w*\.(\S+) of type/.exec(answer.message)?.[1];
  return answer.status === 400 && mistyped ? [mistyped] : rejectedFields(answer, () => true);
}

/** Applies a manifest's object as Helm 4 would, without storing it. `force` passes over other managers. */
export async function tryApply(
  kube: Kube,
  target: Target,
  wanted: ManifestObject,
  force: boolean,
): Promise<Trial> {
  const { namespace, name } = target.ref;
  const query = { fieldManager: 'helm', dryRun: 'All', force: String(force) };
  const call = { body: bodyOf(target, wanted), query, contentType: 'application/apply-patch+yaml' };
  const answer = await kube
    .call('PATCH', collectionPath(target.resource, namespace, name), call)
    .catch(refusal);
  if (!(answer instanceof ApiError))
    return { immutable: [], conflicts: [], invalid: [], untyped: [], result: answer };
  if (answer.status === 409 && !force) {
    const conflicts = answer.causes.map(({ field = '', message = '' }) => ({
      field,
      manager: /"(.*?)"/.exec(message)?.[1] ?? '',
    }));
    return { ...(await tryApply(kube, target, wanted, true)), conflicts };
  }
  // Other causes may come from merging two pod templates, which adoption avoids. They count only if the
  // manifest's object has them by itself.
  const suspect = rejectedFields(answer, (message) => !IMMUTABLE.test(message));
  const untyped = untypedFields(answer);
  const alone = suspect.length || untyped.length ? await tryCreate(kube, target, wanted) : [];
  return {
    immutable: rejectedFields(answer, (message) => IMMUTABLE.test(message)),
    conflicts: [],
    invalid: alone.filter((field) => [...suspect, ...untyped].some((path) => isWithin(path, field))),
    untyped,
    forbidden: answer.status === 403,
  };
}

/** Sends a dry-run record through admission. Gives the mode, if the webhook answered. */
export async function probe(kube: Kube, namespace: string): Promise<string | undefined> {
  let mode: string | undefined;
  const metadata = {
    name: recordName('helm-guard-probe', 1),
    labels: { owner: 'helm', [PROBE_LABEL]: 'true' },
  };
  await kube.call('POST', pathOf('v1', 'configmaps', namespace), {
    body: { metadata },
    query: { dryRun: 'All' },
    timeout: 35_000,
    onWarning: (warning) => (mode ??= /\[helm-guard:Probe\].* (\w+)"/.exec(warning)?.[1]),
  });
  return mode;
}
