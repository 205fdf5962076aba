import { readContents, type Contents } from './contents.js';
import { readDifferences, type Difference } from './differences.js';
import type { KubeObject } from './object.js';
import type { Encoded } from './payload.js';
import { withManifestChange, withStatus } from './rewrite.js';

/** The work on a record whose time grows with the record's size. The server does it on a worker thread. */
export interface RecordTasks {
  readContents: (encoded: Encoded) => Promise<Contents>;
  readDifferences: (first: Encoded, second: Encoded) => Promise<Difference[]>;
  withStatus: (...args: Parameters<typeof withStatus>) => Promise<KubeObject>;
  withManifestChange: (...args: Parameters<typeof withManifestChange>) => Promise<KubeObject | undefined>;
}

export const ON_THIS_THREAD: RecordTasks = {
  readContents: async (encoded) => readContents(encoded),
  readDifferences: async (first, second) => readDifferences(first, second),
  withStatus: async (...args) => withStatus(...args),
  withManifestChange: async (...args) => withManifestChange(...args),
};
