import { LRUCache } from 'lru-cache';
import { FIELD_MANAGER, type ObjectRef } from '../helm/object.js';
import { shortHash } from '../lock/caller.js';
import { ignoring, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';

export interface Occurrence {
  subject: ObjectRef & { uid?: string };
  reason: string;
  message: string;
  warning: boolean;
  /** Equal for repeats of one thing, which then make one Event a minute across all replicas. */
  key: string;
}

const MAX_IN_FLIGHT = 200;
const MAX_MESSAGE = 1024;

/** Writes Events in the background, so that no review waits for one. */
export class Events {
  readonly #kube: Kube;
  readonly #onError: (error: unknown) => void;
  readonly #recent = new LRUCache<string, true>({ max: 2000 });
  #inFlight = 0;

  constructor(kube: Kube, onError: (error: unknown) => void) {
    this.#kube = kube;
    this.#onError = onError;
  }

  record({ subject, reason, message, warning, key }: Occurrence): void {
    const now = new Date();
    const name = `helm-guard.${shortHash(`${key}/${reason}/${Math.floor(now.getTime() / 60_000)}`)}`;
    if (this.#recent.has(name) || this.#inFlight >= MAX_IN_FLIGHT) return;
    this.#recent.set(name, true);
    const body = {
      metadata: { name },
      involvedObject: subject,
      reason,
      message: message.slice(0, MAX_MESSAGE),
      type: warning ? 'Warning' : 'Normal',
      source: { component: FIELD_MANAGER },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#inFlight++;
    void this.#kube
      .call('POST', pathOf('v1', 'events', subject.namespace ?? 'default'), { body })
      // A terminating namespace refuses Events, and another replica may have written this one.
      .catch(ignoring(403, 404, 409))
      .catch(this.#onError)
      .finally(() => this.#inFlight--);
  }
}
