import jsonPatch, { type Operation } from 'fast-json-patch';
import type { Metadata } from '../helm/object.js';

export type Patch = Operation[];

/** A JSON patch that sets annotations, and removes those given as undefined. */
export function annotate(metadata: Metadata, changes: Record<string, string | undefined>): Patch {
  const entries = Object.entries({ ...metadata.annotations, ...changes }).filter(
    ([, value]) => value !== undefined,
  );
  if (!metadata.annotations && !entries.length) return [];
  return diffMetadata({ annotations: metadata.annotations }, { annotations: Object.fromEntries(entries) });
}

export function diffMetadata(before: object, after: object): Patch {
  // The round trip drops undefined fields, which would otherwise read as present and be replaced.
  return jsonPatch.compare(JSON.parse(JSON.stringify({ metadata: before })) as object, { metadata: after });
}
