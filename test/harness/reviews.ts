import { randomUUID } from 'node:crypto';
import { Agent, request, type AgentOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { readWebhookConfigurations } from '../../src/cluster/configurations.js';
import { secretPathOf, shortNameOf } from '../../src/controllers/webhook-paths.js';
import { pathOf } from '../../src/kube/paths.js';
import { HOME } from './chart.js';
import type { Client } from './client.js';
import type { Ref } from './space.js';

/** An AdmissionReview as the API server sends it for Helm. */
export function reviewOf(namespace: string, object: Ref, oldObject?: Ref, username = 'alice') {
  const [version, group = ''] = object.apiVersion.split('/').toReversed();
  const kind = { group, version, kind: object.kind };
  const resource = { group, version, resource: `${object.kind.toLowerCase()}s` };
  return {
    kind: 'AdmissionReview',
    apiVersion: 'admission.k8s.io/v1',
    request: {
      uid: randomUUID(),
      kind,
      resource,
      requestKind: kind,
      requestResource: resource,
      name: object.metadata.name,
      namespace,
      operation: oldObject ? 'UPDATE' : 'CREATE',
      userInfo: { username, groups: ['system:masters', 'system:authenticated'] },
      object,
      oldObject: oldObject ?? null,
      dryRun: false,
      options: { kind: oldObject ? 'UpdateOptions' : 'CreateOptions', apiVersion: 'meta.k8s.io/v1' },
    },
  };
}

export async function authorityOf({ api }: Client): Promise<string> {
  return atob((await api.call('GET', pathOf('v1', 'secrets', HOME, 'helm-guard-ca'))).data!['tls.crt']!);
}

export type Post = (body: string | Buffer) => Promise<{ status: number; text: string }>;

/** The secret path at which a webhook is served now. */
export async function pathOfWebhook({ api }: Client, name = 'records'): Promise<string> {
  const webhooks = (await readWebhookConfigurations(api)).flatMap((found) => found.webhooks ?? []);
  return `${secretPathOf(webhooks.find((webhook) => shortNameOf(webhook) === name)!)}?timeout=10s`;
}

/** Posts straight to a server on loopback, over connections that are kept alive. */
export function poster(port: number, ca: string, path: string, client: AgentOptions = {}): Post {
  const agent = new Agent({ ca, keepAlive: true, ...client });
  const headers = { 'content-type': 'application/json' };
  return (body) =>
    new Promise((resolve, reject) => {
      request({ host: '127.0.0.1', port, path, method: 'POST', agent, headers }, (response) =>
        text(response).then((answer) => resolve({ status: response.statusCode!, text: answer }), reject),
      )
        .on('error', reject)
        .end(body);
    });
}
