import { LRUCache } from 'lru-cache';
import { FIELD_MANAGER, type ObjectRef, type StringMap } from '../helm/object.js';
import { shortHash } from '../lock/caller.js';
import { ignoring, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';

export interface Occurrence {
  subject: ObjectRef & { uid?: string };
  reason: string;
  message: string;
  /** The user whose request it is about, or helm-guard. */
  actor: string;
  warning: boolean;
  /** Equal for repeats of one thing, which then make one Event a minute across all replicas. */
  key: string;
  labels?: StringMap;
  annotations?: StringMap;
}

const MAX_IN_FLIGHT = 200;
const MAX_MESSAGE = 1024;
const ACTOR_ANNOTATION = 'helm-guard.io/actor';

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

  record({ subject, reason, message, actor, warning, key, labels, annotations }: Occurrence): void {
    const now = new Date();
    const name = `helm-guard.${shortHash(`${key}/${reason}/${Math.floor(now.getTime() / 60_000)}`)}`;
    if (this.#recent.has(name) || this.#inFlight >= MAX_IN_FLIGHT) return;
    this.#recent.set(name, true);
    const body = {
      metadata: { name, labels, annotations: { ...annotations, [ACTOR_ANNOTATION]: actor } },
      involvedObject: subject,
      reason,
      message: `${message.slice(0, MAX_MESSAGE)} Actor: ${actor}`,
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
