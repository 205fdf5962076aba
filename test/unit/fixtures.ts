import type { Encoded } from '../../src/helm/payload.js';
import type { Driver, ReleaseId, Revision } from '../../src/helm/record.js';

export const SEEDED = { seed: 1, numRuns: 300 };
export const WEB: ReleaseId = { driver: 'secrets', namespace: 'apps', name: 'web' };

/** Stands for a value or Secret data, which no message may hold. */
export const SECRET = 'hunter2';

export function revisionOf(revision: number, status: string, created = 0): Revision {
  return {
    revision,
    status,
    uid: `uid-${revision}`,
    resourceVersion: '1',
    created,
    written: created,
    unlock: false,
    sendsHeartbeat: false,
  };
}

export function encode(driver: Driver, bytes: Uint8Array | string): Encoded {
  const inner = Buffer.from(bytes).toString('base64');
  return { driver, data: driver === 'secrets' ? Buffer.from(inner).toString('base64') : inner };
}

export function errorOf(action: () => unknown): Error | undefined {
  try {
    action();
    return undefined;
  } catch (error) {
    return error as Error;
  }
}
