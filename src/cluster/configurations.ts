import { FIELD_MANAGER, type KubeObject } from '../helm/object.js';
import { ignoring, type Kube } from '../kube/client.js';
import { MUTATING, VALIDATING } from '../kube/paths.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { INSTALLATION } from '../policy/settings.js';

export interface ClientConfig {
  url?: string;
  service?: { name: string; namespace: string; path?: string };
  /** Base64 of PEM. */
  caBundle?: string;
}

export interface WebhookRule {
  operations: string[];
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  scope: string;
}

export interface Webhook {
  name: string;
  clientConfig: ClientConfig;
  failurePolicy?: string;
  rules?: WebhookRule[];
  matchConditions?: { name: string; expression: string }[];
}

export interface WebhookConfiguration extends KubeObject {
  webhooks?: Webhook[];
}

export async function readWebhookConfigurations(kube: Kube): Promise<WebhookConfiguration[]> {
  const found = await Promise.all([VALIDATING, MUTATING].map((path) => kube.find(`${path}/${INSTALLATION}`)));
  return found.filter((configuration) => configuration !== undefined);
}

function send(
  kube: Kube,
  { kind, metadata }: WebhookConfiguration,
  patch: Patch,
): Promise<WebhookConfiguration | undefined> {
  const path = `${kind === 'MutatingWebhookConfiguration' ? MUTATING : VALIDATING}/${INSTALLATION}`;
  const body = [
    { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
    ...patch,
  ];
  const call = { body, contentType: 'application/json-patch+json', query: { fieldManager: FIELD_MANAGER } };
  return kube.call('PATCH', path, call).catch(ignoring(404, 409));
}

export function ownsFields({ metadata }: WebhookConfiguration): boolean {
  return metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) ?? false;
}

/**
 * Patches a configuration as it was read, and gives false if it has changed since. A second write then removes our
 * field manager, so that no server-side apply of the chart, or of an earlier version of it, can conflict with us.
 */
export async function patchConfiguration(
  kube: Kube,
  configuration: WebhookConfiguration,
  patch: Patch,
): Promise<boolean> {
  const written = patch.length ? await send(kube, configuration, patch) : configuration;
  if (!written || !ownsFields(written)) return written !== undefined;
  const value = written.metadata.managedFields?.filter(({ manager }) => manager !== FIELD_MANAGER);
  await send(kube, written, [{ op: 'replace', path: '/metadata/managedFields', value }]);
  return true;
}
