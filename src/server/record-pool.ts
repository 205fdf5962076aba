import { Piscina } from 'piscina';
import { readContents } from '../helm/contents.js';
import { OversizedRecord, UnreadableRecord } from '../helm/payload.js';
import type { RecordTasks } from '../helm/tasks.js';
import { Unavailable } from '../kube/client.js';
import type { Job, Result } from './record-worker.js';

/** A payload up to this size decodes in a few milliseconds, which other reviews can bear. */
const INLINE_BYTES = 128 * 1024;
const TASK_TIMEOUT = 5000;
const MAX_QUEUE = 64;

/** Reads and rewrites records on a worker thread, so that a large one never holds up small reviews. */
export class RecordPool implements RecordTasks {
  readonly #pool = new Piscina<Job, Result>({
    filename: new URL('record-worker.js', import.meta.url).href,
    // The thread takes memory, so it starts with the first large record. It then stays.
    minThreads: 0,
    idleTimeout: Infinity,
    maxThreads: 1,
    recordTiming: false,
    resourceLimits: { maxOldGenerationSizeMb: 160, maxYoungGenerationSizeMb: 8 },
  });

  readonly readContents: RecordTasks['readContents'] = async (encoded) => {
    try {
      if (encoded.data.length <= INLINE_BYTES) return readContents(encoded, INLINE_BYTES);
    } catch (error) {
      if (!(error instanceof OversizedRecord)) throw error;
    }
    return this.#run('readContents', [encoded]);
  };

  readonly readDifferences: RecordTasks['readDifferences'] = (...args) => this.#run('readDifferences', args);

  readonly withStatus: RecordTasks['withStatus'] = (...args) => this.#run('withStatus', args);

  readonly withManifestChange: RecordTasks['withManifestChange'] = (...args) =>
    this.#run('withManifestChange', args);

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  async #run<T>(task: Job['task'], args: unknown[]): Promise<T> {
    if (this.#pool.queueSize >= MAX_QUEUE)
      throw new Unavailable('too many records are waiting to be decoded');
    const signal = AbortSignal.timeout(TASK_TIMEOUT);
    const result = await this.#pool.run({ task, args }, { signal }).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ERR_WORKER_OUT_OF_MEMORY')
        return { unreadable: 'it takes too much memory to read' };
      throw signal.aborted ? new Unavailable('a record could not be decoded in time') : error;
    });
    if ('unreadable' in result) throw new UnreadableRecord(result.unreadable);
    return result.value as T;
  }
}
