import { readContents, type Contents } from '../helm/contents.js';
import { UnreadableRecord, type Encoded } from '../helm/payload.js';

/** The worker thread's entry. An error's class does not cross threads, so the cause goes back as text. */
export default function decode(encoded: Encoded): Contents | string {
  try {
    return readContents(encoded);
  } catch (error) {
    if (error instanceof UnreadableRecord) return error.message;
    throw error;
  }
}
