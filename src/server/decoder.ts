import { Piscina } from 'piscina';
import { readContents, type Contents } from '../helm/contents.js';
import { OversizedRecord, UnreadableRecord, type Encoded } from '../helm/payload.js';

/** A payload up to this size decodes in a few milliseconds, which other reviews can bear. */
const INLINE_BYTES = 128 * 1024;
const DECODE_TIMEOUT = 5000;

/** Decodes large records on a worker thread, so that they never hold up small reviews. */
export class Decoder {
  readonly #pool = new Piscina<Encoded, Contents | string>({
    filename: new URL('decode-worker.js', import.meta.url).href,
    minThreads: 1,
    maxThreads: 1,
    maxQueue: 64,
    recordTiming: false,
    resourceLimits: { maxOldGenerationSizeMb: 160, maxYoungGenerationSizeMb: 8 },
  });

  readonly decode = async (encoded: Encoded): Promise<Contents> => {
    try {
      if (encoded.data.length <= INLINE_BYTES) return readContents(encoded, INLINE_BYTES);
    } catch (error) {
      if (!(error instanceof OversizedRecord)) throw error;
    }
    const result = await this.#pool
      .run(encoded, { signal: AbortSignal.timeout(DECODE_TIMEOUT) })
      .catch((error: unknown) => {
        if ((error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY')
          return 'it takes too much memory to read';
        throw new Error('a record could not be decoded in time');
      });
    if (typeof result === 'string') throw new UnreadableRecord(result);
    return result;
  };

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}
