import { LRUCache } from 'lru-cache';
import type { Contents } from '../helm/contents.js';
import { FIELD_MANAGER, type KubeObject, type StringMap } from '../helm/object.js';
import { UnreadableRecord, type Encoded } from '../helm/payload.js';
import {
  readRecord,
  RECORD_SELECTOR,
  recordName,
  UNLOCK_ANNOTATION,
  type ReleaseId,
  type Revision,
} from '../helm/record.js';
import { withStatus } from '../helm/rewrite.js';
import type { HeadSource } from '../admission/commit.js';
import { ignoring, METADATA, METADATA_LIST, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import type { RecordIndex } from './record-index.js';

export type Decode = (encoded: Encoded) => Promise<Contents>;

/** A record that was read whole. It has contents, or the reason why not. */
export interface Opened {
  labels: StringMap;
  bytes: number;
  contents?: Contents;
  unreadable?: string;
}

/** Counted in manifest entries, of about 200 bytes each. */
const CACHED_ENTRIES = 50_000;
const MAX_CLIMB = 4;

/** Helm's records, as the API server has them. The index only says where to look. */
export class Records implements HeadSource {
  readonly index: RecordIndex;
  readonly #kube: Kube;
  readonly #decode: Decode;
  readonly #opened: LRUCache<string, Opened, { id: ReleaseId; revision: number }>;

  constructor(kube: Kube, index: RecordIndex, decode: Decode) {
    this.index = index;
    this.#kube = kube;
    this.#decode = decode;
    this.#opened = new LRUCache({
      maxSize: CACHED_ENTRIES,
      ttl: 300_000,
      ttlAutopurge: true,
      ignoreFetchAbort: true,
      sizeCalculation: ({ contents }) =>
        10 + (contents ? contents.objects.length + contents.hooks.length : 0),
      fetchMethod: (_key, _stale, { context }) => this.#open(context.id, context.revision),
    });
  }

  cachedHead(id: ReleaseId): Revision | undefined {
    return this.index.get(id)?.head;
  }

  /** Probes by name, which costs the same for 20,000 revisions as for one. */
  async head(id: ReleaseId, hint = 0): Promise<Revision | undefined> {
    const start = Math.max(this.cachedHead(id)?.revision ?? 0, hint);
    let [head, next] = await Promise.all([this.revision(id, start), this.revision(id, start + 1)]);
    for (let climbed = 0; next && climbed < MAX_CLIMB; climbed++) {
      [head, next] = [next, await this.revision(id, next.revision + 1)];
    }
    const known = head ? !next : !this.index.get(id);
    return known ? head : this.listHead(id);
  }

  async revision(id: ReleaseId, revision: number): Promise<Revision | undefined> {
    const record =
      revision > 0 ? await this.#kube.find(this.#path(id, revision), { accept: METADATA }) : undefined;
    return record && readRecord(id.driver, record.metadata)?.revision;
  }

  /** Reads and decodes a record once per version of it. */
  open(id: ReleaseId, { revision, uid, resourceVersion }: Revision): Promise<Opened | undefined> {
    return this.#opened.fetch(`${uid}/${resourceVersion}`, { context: { id, revision } });
  }

  async contents(id: ReleaseId, which: Revision | number | undefined): Promise<Contents | undefined> {
    const revision =
      typeof which === 'number'
        ? (this.index.get(id)?.revisions.get(which) ?? (await this.revision(id, which)))
        : which;
    return revision && (await this.open(id, revision))?.contents;
  }

  whole(id: ReleaseId, revision: number): Promise<KubeObject | undefined> {
    return this.#kube.find(this.#path(id, revision));
  }

  /** Changes a record's status, unless the record has changed since it was judged. */
  async setStatus(id: ReleaseId, judged: Revision, status: string, description?: string): Promise<boolean> {
    const record = await this.whole(id, judged.revision);
    if (record?.metadata.resourceVersion !== judged.resourceVersion) return false;
    const body = withStatus(id.driver, record, status, description);
    const call = { body, query: { fieldManager: FIELD_MANAGER }, accept: METADATA };
    return Boolean(
      await this.#kube.call('PUT', this.#path(id, judged.revision), call).catch(ignoring(404, 409)),
    );
  }

  /** Asks the webhook to release the lock of a record that we must not rewrite. */
  async requestUnlock(id: ReleaseId, revision: number): Promise<void> {
    const body = { metadata: { annotations: { [UNLOCK_ANNOTATION]: 'true' } } };
    const call = {
      body,
      query: { fieldManager: FIELD_MANAGER },
      contentType: 'application/merge-patch+json',
    };
    await this.#kube.call('PATCH', this.#path(id, revision), { ...call, accept: METADATA });
  }

  async listHead(id: ReleaseId): Promise<Revision | undefined> {
    const call = { query: { labelSelector: `${RECORD_SELECTOR},name=${id.name}` }, accept: METADATA_LIST };
    let head: Revision | undefined;
    for await (const { metadata } of this.#kube.list(pathOf('v1', id.driver, id.namespace), call)) {
      const revision = readRecord(id.driver, metadata)?.revision;
      if (revision && revision.revision > (head?.revision ?? 0)) head = revision;
    }
    return head;
  }

  #path({ driver, namespace, name }: ReleaseId, revision: number): string {
    return pathOf('v1', driver, namespace, recordName(name, revision));
  }

  async #open(id: ReleaseId, revision: number): Promise<Opened | undefined> {
    const record = await this.whole(id, revision);
    return record && openRecord(id, record, this.#decode);
  }
}

export async function openRecord({ driver }: ReleaseId, record: KubeObject, decode: Decode): Promise<Opened> {
  const data = record.data?.release ?? '';
  const opened = {
    labels: record.metadata.labels ?? {},
    bytes: data.length * (driver === 'secrets' ? 0.75 : 1),
  };
  try {
    const contents = await decode({ driver, data });
    return {
      ...opened,
      contents: contents.target ? contents : { ...contents, target: record.metadata.namespace ?? '' },
    };
  } catch (error) {
    if (!(error instanceof UnreadableRecord)) throw error;
    return { ...opened, unreadable: error.message };
  }
}
