import type { Listed } from '../helm/contents.js';
import type { KubeObject } from '../helm/object.js';

/** The names of the keys that a ConfigMap or Secret will keep although the chart lacks them. */
export function leftoverKeys(entry: Listed, live: KubeObject): string[] {
  const wanted = new Set(entry.keys);
  return entry.keys
    ? Object.keys({ ...live.data, ...live.binaryData }).filter((key) => !wanted.has(key))
    : [];
}
