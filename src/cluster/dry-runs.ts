import type { ManifestObject } from '../helm/manifest.js';
import { recordName } from '../helm/record.js';
import { PROBE_LABEL } from '../policy/settings.js';
import { ApiError, hasStatus, METADATA, type Kube } from '../kube/client.js';
import { collectionPath, type Live } from './objects.js';
import { pathOf } from '../kube/paths.js';

/** What an apply would meet. Fields are named, and their values never are. */
export interface Trial {
  immutable: string[];
  conflicts: { field: string; manager: string }[];
  /** The caller may not patch the object, which even a dry run needs. */
  forbidden?: boolean;
}

const IMMUTABLE = /immutable|cannot change|may not change|may not be changed|updates to .* are forbidden/;

/** Applies a manifest's object as Helm 4 would, without storing it. `force` passes over other managers. */
export async function tryApply(
  kube: Kube,
  live: Live,
  wanted: ManifestObject,
  force: boolean,
): Promise<Trial> {
  const { namespace, name } = live.ref;
  const body = { ...wanted, metadata: { ...wanted.metadata, namespace } };
  const query = { fieldManager: 'helm', dryRun: 'All', force: String(force) };
  const call = { body, query, accept: METADATA, contentType: 'application/apply-patch+yaml' };
  const error = await kube
    .call('PATCH', collectionPath(live.resource, namespace, name), call)
    .catch((e: unknown) => e);
  if (hasStatus(error, 0)) throw error;
  const causes = error instanceof ApiError ? error.causes : [];
  if (hasStatus(error, 409) && !force) {
    const conflicts = causes
      .map(({ field = '', message = '' }) => ({ field, manager: /"(.*?)"/.exec(message)?.[1] ?? '' }))
      // Helm takes over what its own client-side applies have set.
      .filter(({ manager }) => manager !== 'helm');
    return { ...(await tryApply(kube, live, wanted, true)), conflicts };
  }
  // Other causes may come from merging two pod templates, which adoption avoids.
  const immutable = causes
    .filter(({ message = '' }) => IMMUTABLE.test(message))
    .map(({ field = '' }) => field);
  return { immutable: [...new Set(immutable)], conflicts: [], forbidden: hasStatus(error, 403) };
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
