import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { findHook, type Contents, type Hook, type Summary } from '../helm/contents.js';
import type { Difference } from '../helm/differences.js';
import { FIELD_MANAGER, type KubeObject, type ObjectRef, type StringMap } from '../helm/object.js';
import { encodedIn, UnreadableRecord } from '../helm/payload.js';
import {
  operationOf,
  readRecord,
  RECORD_LIMIT,
  RECORD_SELECTOR,
  recordName,
  releaseKey,
  type HistoryView,
  type ReleaseId,
  type Revision,
} from '../helm/record.js';
import type { ManifestChange } from '../helm/rewrite.js';
import type { RecordTasks } from '../helm/tasks.js';
import { ignoring, METADATA, METADATA_LIST, type Kube } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import type { RecordIndex } from './record-index.js';

/** A record that was read whole. It has contents, or the reason why not. */
export interface Opened {
  labels: StringMap;
  bytes: number;
  contents?: Contents;
  unreadable?: string;
}

/** Counted in manifest entries, of about 200 bytes each. */
const CACHED_ENTRIES = 50_000;
const CACHED_SUMMARIES = 5000;
const CACHE_TIME = 300_000;
const MAX_CLIMB = 4;

function versionKey({ uid, resourceVersion }: Revision): string {
  return `${uid}/${resourceVersion}`;
}

function bytesOf({ driver }: ReleaseId, record: KubeObject): number {
  return encodedIn(driver, record).data.length * (driver === 'secrets' ? 0.75 : 1);
}

/** What finding a request's sender needs to know of the records. */
export type RecordView = Pick<
  Records,
  'index' | 'cachedHead' | 'history' | 'head' | 'contents' | 'differences'
>;

/** Helm's records, as the API server has them. The index only says where to look. */
export class Records {
  readonly index: RecordIndex;
  readonly #kube: Kube;
  readonly #tasks: RecordTasks;
  readonly #summaries = new LRUCache<string, Summary>({ max: CACHED_SUMMARIES });
  readonly #differences: LRUCache<string, Difference[], { id: ReleaseId; revisions: [number, number] }>;
  readonly #opened: LRUCache<string, Opened, { id: ReleaseId; revision: number }>;

  constructor(kube: Kube, index: RecordIndex, tasks: RecordTasks) {
    this.index = index;
    this.#kube = kube;
    this.#tasks = tasks;
    this.#differences = new LRUCache({
      maxSize: CACHED_ENTRIES,
      ttl: CACHE_TIME,
      ttlAutopurge: true,
      ignoreFetchAbort: true,
      sizeCalculation: (differences) => differences.reduce((sum, { fields }) => sum + fields.length, 10),
      fetchMethod: (_key, _stale, { context }) => this.#compare(context.id, context.revisions),
    });
    this.#opened = new LRUCache({
      maxSize: CACHED_ENTRIES,
      ttl: CACHE_TIME,
      ttlAutopurge: true,
      ignoreFetchAbort: true,
      sizeCalculation: ({ contents }) =>
        10 + (contents ? contents.objects.length + contents.hooks.length : 0),
      fetchMethod: (_key, _stale, { context }) => this.#open(context.id, context.revision),
    });
  }

  /** The records as far as they are in memory. A manifest that is not counts as unreadable. */
  get cachedOnly(): RecordView {
    return {
      index: this.index,
      cachedHead: (id) => this.cachedHead(id),
      history: (id, head) => this.history(id, head),
      head: async (id) => this.cachedHead(id),
      differences: async () => [],
      contents: async (id, which) => {
        const revision = typeof which === 'number' ? this.index.get(id)?.revisions.get(which) : which;
        return revision && this.#opened.get(versionKey(revision))?.contents;
      },
    };
  }

  cachedHead(id: ReleaseId): Revision | undefined {
    return this.index.get(id)?.head;
  }

  /** The index's view of a release, corrected by a head that may be newer or older than the index's own. */
  history(id: ReleaseId, head: Revision | undefined): HistoryView {
    const revision = (number: number): Revision | undefined => {
      if (!head || number >= head.revision) return number === head?.revision ? head : undefined;
      return this.index.get(id)?.revisions.get(number);
    };
    const numbers = [...(this.index.get(id)?.deployed ?? []), head?.revision ?? 0].toSorted((a, b) => b - a);
    return { head, revision, deployed: numbers.map(revision).find((found) => found?.status === 'deployed') };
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
  open(id: ReleaseId, version: Revision): Promise<Opened | undefined> {
    return this.#opened.fetch(versionKey(version), { context: { id, revision: version.revision } });
  }

  async contents(id: ReleaseId, which: Revision | number | undefined): Promise<Contents | undefined> {
    const revision =
      typeof which === 'number'
        ? (this.index.get(id)?.revisions.get(which) ?? (await this.revision(id, which)))
        : which;
    return revision && (await this.open(id, revision))?.contents;
  }

  /** Every upgrade asks for this, so it is remembered from the review that created the record. */
  async summary(id: ReleaseId, revision: Revision): Promise<Summary | undefined> {
    return this.#summaries.get(revision.uid) ?? this.contents(id, revision);
  }

  /** The same for a record that is at hand. */
  async summaryOf(id: ReleaseId, record: KubeObject): Promise<Summary | undefined> {
    return this.#summaries.get(record.metadata.uid ?? '') ?? (await this.decode(id, record)).contents;
  }

  async annotationsOf(id: ReleaseId, revision: number): Promise<StringMap | undefined> {
    return (await this.#kube.find(this.#path(id, revision), { accept: METADATA }))?.metadata.annotations;
  }

  /** The hooks of this name that other releases in the same namespace have. */
  async sameHookElsewhere(id: ReleaseId, ref: ObjectRef, generateName?: string): Promise<Hook[]> {
    const others = this.index
      .all()
      .filter((other) => other.id.namespace === id.namespace && releaseKey(other.id) !== releaseKey(id));
    const hooks = await pLimit(8).map(others, async (other) =>
      findHook(await this.contents(other.id, other.head), ref, generateName),
    );
    return hooks.filter((hook) => hook !== undefined);
  }

  /** The fields that two revisions set differently. No rewrite of a record changes an object's fields. */
  async differences(id: ReleaseId, first: Revision, second: Revision): Promise<Difference[]> {
    const context = { id, revisions: [first.revision, second.revision] as [number, number] };
    return (await this.#differences.fetch(`${first.uid}/${second.uid}`, { context })) ?? [];
  }

  /** Decodes a record that is at hand, such as the one in a review. */
  async decode(id: ReleaseId, record: KubeObject): Promise<Opened> {
    const encoded = encodedIn(id.driver, record);
    const opened = { labels: record.metadata.labels ?? {}, bytes: bytesOf(id, record) };
    try {
      const contents = await this.#tasks.readContents(encoded);
      const target = contents.target || (record.metadata.namespace ?? '');
      const { chart, chartVersion, fluxLabelled, listsLeases } = contents;
      if (record.metadata.uid)
        this.#summaries.set(record.metadata.uid, { target, chart, chartVersion, fluxLabelled, listsLeases });
      return { ...opened, contents: { ...contents, target } };
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      return { ...opened, unreadable: error.message };
    }
  }

  whole(id: ReleaseId, revision: number): Promise<KubeObject | undefined> {
    return this.#kube.find(this.#path(id, revision));
  }

  /** Changes a record's status, unless the record has changed since it was judged. */
  async setStatus(id: ReleaseId, judged: Revision, status: string, description?: string): Promise<boolean> {
    const record = await this.whole(id, judged.revision);
    if (record?.metadata.resourceVersion !== judged.resourceVersion) return false;
    return this.#put(
      id,
      judged.revision,
      await this.#tasks.withStatus(id.driver, record, status, description),
    );
  }

  /** The record with these objects of another revision added to its manifest, unless that would make it too large. */
  async withObjectsOf(
    id: ReleaseId,
    revision: number,
    record: KubeObject,
    refs: ObjectRef[],
  ): Promise<KubeObject | undefined> {
    const from = refs.length ? await this.whole(id, revision) : undefined;
    const changed =
      from && (await this.#tasks.withManifestChange(id.driver, record, refs, { action: 'append', from }));
    return changed && bytesOf(id, changed) <= RECORD_LIMIT ? changed : undefined;
  }

  /** Changes these objects in the manifests of a release's closed revisions. Gives the revisions that it changed. */
  async changeManifests(
    id: ReleaseId,
    refs: ObjectRef[],
    change: ManifestChange,
    dryRun = false,
  ): Promise<number[]> {
    if (!refs.length) return [];
    const numbers = [...(this.index.get(id)?.revisions.keys() ?? [])].toSorted((a, b) => a - b);
    const changed = await pLimit(4).map(numbers, async (number) => {
      const record = await this.whole(id, number);
      // A running Helm would write its own copy of an open record back.
      if (!record || operationOf(record.metadata.labels?.status)) return [];
      const edited = await this.#tasks.withManifestChange(id.driver, record, refs, change);
      return edited && (await this.#put(id, number, edited, dryRun)) ? [number] : [];
    });
    return changed.flat();
  }

  /** Gives false if the record has changed since it was read. */
  async #put(id: ReleaseId, revision: number, body: KubeObject, dryRun = false): Promise<boolean> {
    const call = {
      body,
      query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
      accept: METADATA,
    };
    return Boolean(await this.#kube.call('PUT', this.#path(id, revision), call).catch(ignoring(404, 409)));
  }

  /** Sets an annotation, or removes it with null. With a `resourceVersion`, it fails if the record has changed. */
  async annotate(
    id: ReleaseId,
    { revision, resourceVersion }: { revision: number; resourceVersion?: string },
    annotations: Record<string, string | null>,
    onWarning?: (warning: string) => void,
  ): Promise<void> {
    await this.#kube.call('PATCH', this.#path(id, revision), {
      body: { metadata: { annotations, resourceVersion } },
      query: { fieldManager: FIELD_MANAGER },
      contentType: 'application/merge-patch+json',
      accept: METADATA,
      onWarning,
    });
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
    return record && this.decode(id, record);
  }

  async #compare(id: ReleaseId, revisions: [number, number]): Promise<Difference[]> {
    const [first, second] = await Promise.all(revisions.map((revision) => this.whole(id, revision)));
    if (!first || !second) return [];
    return this.#tasks.readDifferences(encodedIn(id.driver, first), encodedIn(id.driver, second));
  }
}
