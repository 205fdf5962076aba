import { randomBytes } from 'node:crypto';
import type { Webhook } from '../cluster/configurations.js';

// API servers send no credentials to a webhook by default. So each webhook's path holds a secret, which only
// those know who may read the configurations. A path looks like /WEBHOOK/ISSUED-SECRET.

const PATH = /^\/([a-z-]+)\/([0-9a-z]{1,10})-[0-9a-f]{32}$/;

/**
 * How long a secret is used, and how long it is still accepted after that, for API servers that learn of the next
 * one late. Kubernetes shows a client the URL of a fail-closed webhook that it cannot reach, so those are brief.
 */
const LIFETIMES = {
  open: { use: 86_400_000, grace: 60_000 },
  closed: { use: 600_000, grace: 10_000 },
};

export function shortNameOf({ name }: Pick<Webhook, 'name'>): string {
  return name.replace(/\.helm-guard\.io$/, '');
}

/** An upgrade from 0.1.0 keeps that version's webhooks for its replicas, which know no secret paths. */
export function isPrevious({ name }: Pick<Webhook, 'name'>): boolean {
  return name.startsWith('previous-');
}

function lifetimeOf({ failurePolicy }: Webhook): { use: number; grace: number } {
  return failurePolicy === 'Ignore' ? LIFETIMES.open : LIFETIMES.closed;
}

export function graceOf(webhook: Webhook): number {
  return lifetimeOf(webhook).grace;
}

export function isSecretPath(path: string): boolean {
  return PATH.test(path);
}

/** The webhook's path, if that holds a secret of its own. */
export function secretPathOf(webhook: Webhook): string | undefined {
  const { url, service } = webhook.clientConfig;
  const path = url ? new URL(url).pathname : (service?.path ?? '');
  return PATH.exec(path)?.[1] === shortNameOf(webhook) ? path : undefined;
}

export function newPath(webhook: Webhook, now: number): string {
  return `/${shortNameOf(webhook)}/${now.toString(36)}-${randomBytes(16).toString('hex')}`;
}

/** A replica's start may end an outage, during which clients were shown the fail-closed paths. */
export function needsNewPath(webhook: Webhook, now: number, started: number): boolean {
  const issued = Number.parseInt(PATH.exec(secretPathOf(webhook) ?? '')?.[2] ?? '0', 36);
  const exposed = webhook.failurePolicy !== 'Ignore' && issued < started;
  return exposed || Math.abs(now - issued) > lifetimeOf(webhook).use;
}
