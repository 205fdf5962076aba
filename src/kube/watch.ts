import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../helm/object.js';
import { ApiError, hasStatus, METADATA, METADATA_LIST, type Kube } from './client.js';

export interface WatchTarget {
  path: string;
  query?: Record<string, string>;
  metadataOnly?: boolean;
}

/** Receives a collection and then its changes. */
export interface Sink<T> {
  put(object: T): void;
  remove(object: T): void;
  /** After a full listing: whatever is not among these UIDs is gone. */
  retain(uids: Set<string>): void;
}

/** A stalled connection looks like a quiet one, so the server is asked to end every watch this soon. */
const WATCH_SECONDS = 20;
const LIST_TIMEOUT = 60_000;
const MAX_BACKOFF = 2000;

/** Keeps a sink in step with a collection through resets, expired versions and silent stalls. */
export class Watch<T extends KubeObject = KubeObject> {
  /** When the sink was last known to be current. Zero before the first listing. */
  confirmed = 0;
  readonly #kube: Kube;
  readonly #target: WatchTarget;
  readonly #sink: Sink<T>;
  #version?: string;

  constructor(kube: Kube, target: WatchTarget, sink: Sink<T>) {
    this.#kube = kube;
    this.#target = target;
    this.#sink = sink;
  }

  async run(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    let backoff = 100;
    while (!signal.aborted) {
      try {
        if (!this.#version) await this.#list(signal);
        await this.#follow(signal);
        backoff = 100;
      } catch (error) {
        // 410: the version is too old. 504: it is too new, as after a restore of etcd.
        if (hasStatus(error, 410, 504)) this.#version = undefined;
        else if (!signal.aborted) onError(error);
        backoff = Math.min(2 * backoff, MAX_BACKOFF);
      }
      await sleep(backoff * (0.5 + Math.random() / 2), undefined, { ref: false });
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    const { path, query, metadataOnly } = this.#target;
    const call = { query, signal, accept: metadataOnly ? METADATA_LIST : undefined, timeout: LIST_TIMEOUT };
    const uids = new Set<string>();
    let version: string | undefined;
    for await (const page of this.#kube.pages<T>(path, call)) {
      version = page.metadata.resourceVersion;
      for (const object of page.items ?? []) {
        uids.add(object.metadata.uid ?? '');
        this.#sink.put(object);
      }
    }
    this.#sink.retain(uids);
    this.#version = version;
    this.confirmed = Date.now();
  }

  #follow(signal: AbortSignal): Promise<void> {
    const { path, metadataOnly } = this.#target;
    const query = {
      ...this.#target.query,
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#version,
      timeoutSeconds: String(WATCH_SECONDS),
    };
    const call = {
      query,
      signal,
      accept: metadataOnly ? METADATA : undefined,
      timeout: (WATCH_SECONDS + 3) * 1000,
    };
    const confirm = (): void => void (this.confirmed = Date.now());
    return this.#kube.stream(path, call, confirm, (line) => {
      const { type, object } = JSON.parse(line) as {
        type: string;
        object: T & { code?: number; message?: string };
      };
      if (type === 'ERROR') throw new ApiError(object.code ?? 0, object.message ?? 'the watch failed');
      if (type === 'DELETED') this.#sink.remove(object);
      else if (type !== 'BOOKMARK') this.#sink.put(object);
      this.#version = object.metadata.resourceVersion;
      confirm();
    });
  }
}

/** A sink that keeps something small of each object, by name. */
export class Store<T extends KubeObject, Kept> implements Sink<T> {
  readonly #entries = new Map<string, { uid: string; kept: Kept }>();
  readonly #keep: (object: T) => Kept | undefined;
  readonly #onChange: (now: Kept | undefined, before: Kept | undefined) => void;

  constructor(
    keep: (object: T) => Kept | undefined,
    onChange: (now: Kept | undefined, before: Kept | undefined) => void,
  ) {
    this.#keep = keep;
    this.#onChange = onChange;
  }

  get(name: string): Kept | undefined {
    return this.#entries.get(name)?.kept;
  }

  values(): Kept[] {
    return Array.from(this.#entries.values(), (entry) => entry.kept);
  }

  put(object: T): void {
    const { name = '', uid = '' } = object.metadata;
    const [kept, before] = [this.#keep(object), this.get(name)];
    // An older version must not stand in for one that cannot be read.
    if (kept === undefined) return this.#drop(name);
    this.#entries.set(name, { uid, kept });
    this.#onChange(kept, before);
  }

  remove(object: T): void {
    this.#drop(object.metadata.name ?? '');
  }

  retain(uids: Set<string>): void {
    for (const [name, { uid }] of this.#entries) if (!uids.has(uid)) this.#drop(name);
  }

  #drop(name: string): void {
    const before = this.get(name);
    if (this.#entries.delete(name)) this.#onChange(undefined, before);
  }
}
