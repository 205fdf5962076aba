import yaml from 'js-yaml';
import { isMapping, type KubeObject } from './object.js';

export const MAX_OBJECTS = 20_000;
const MAX_LIST_DEPTH = 8;

/** Names the place and the cause, and never quotes the manifest. */
export class ManifestError extends Error {
  constructor(place: Place, cause: string) {
    super(`document ${place.document}, line ${place.line}: ${cause}`);
  }
}

interface Place {
  document: number;
  line: number;
}

export type ManifestObject = KubeObject & { apiVersion: string; kind: string; stringData?: object };

// Helm's parser keeps dates as text, honours merge keys and ignores tags that it does not know.
const mergeKey = new yaml.Type('tag:yaml.org,2002:merge', {
  kind: 'scalar',
  resolve: (text) => text === '<<',
});
const anyTag = (['scalar', 'sequence', 'mapping'] as const).map(
  (kind) => new yaml.Type('', { kind, multi: true }),
);
const SCHEMA = yaml.CORE_SCHEMA.extend({ implicit: [mergeKey], explicit: anyTag });

/** Helm cuts at every line that starts with `---` before it parses anything. */
function* documents(text: string): Generator<Place & { text: string }> {
  let [document, line] = [0, 1];
  for (const part of text.split(/(?<=^|\n)---/)) {
    if (/^[ \t]*[^#\s]/m.test(part)) yield { text: part, document: ++document, line };
    for (let at = part.indexOf('\n'); at >= 0; at = part.indexOf('\n', at + 1)) line++;
  }
}

function parseDocument(text: string, place: Place): unknown[] {
  try {
    // `json` makes the last of two equal keys win, as it does in Helm.
    return yaml.loadAll(text, null, { schema: SCHEMA, json: true });
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw new ManifestError(place, 'it is nested too deeply');
    const reason = error.reason.replace(/\s*["!:].*/s, '');
    throw new ManifestError({ ...place, line: place.line + (error.mark?.line ?? 0) }, reason);
  }
}

function requireText(value: unknown, field: string, place: Place): string {
  if (typeof value === 'string' && value) return value;
  throw new ManifestError(place, value ? `${field} must be a string; quote it` : `${field} is missing`);
}

function toObject(value: Record<string, unknown>, place: Place): ManifestObject {
  const apiVersion = requireText(value.apiVersion, 'apiVersion', place);
  const kind = requireText(value.kind, 'kind', place);
  const metadata = isMapping(value.metadata) ? value.metadata : {};
  requireText(metadata.name || metadata.generateName, 'metadata.name', place);
  if (metadata.namespace) requireText(metadata.namespace, 'metadata.namespace', place);
  return { ...value, apiVersion, kind, metadata };
}

/** Every object of a manifest, with lists opened and empty documents dropped. */
export function parseManifest(text: string): ManifestObject[] {
  const objects: ManifestObject[] = [];
  let visited = 0;
  const add = (value: unknown, place: Place, depth: number): void => {
    if (++visited > MAX_OBJECTS) throw new ManifestError(place, `there are more than ${MAX_OBJECTS} objects`);
    if (depth > MAX_LIST_DEPTH) throw new ManifestError(place, `lists nest deeper than ${MAX_LIST_DEPTH}`);
    if (value === null || value === undefined) return;
    const items = isMapping(value) ? listItems(value) : value;
    if (Array.isArray(items)) for (const item of items) add(item, place, depth + 1);
    else if (isMapping(value)) objects.push(toObject(value, place));
    else throw new ManifestError(place, 'this is not a Kubernetes object');
  };
  for (const { text: source, ...place } of documents(text)) {
    for (const value of parseDocument(source, place)) add(value, place, 0);
  }
  return objects;
}

function listItems(value: Record<string, unknown>): unknown {
  return value.kind === 'List' ? (value.items ?? []) : value.items;
}
