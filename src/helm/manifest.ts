import yaml from 'js-yaml';
import { parseAllDocuments } from 'yaml';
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

export const SEPARATOR = /(?<=^|\n)---/;

/** Helm cuts at every line that starts with `---` before it parses anything. */
function* documents(text: string): Generator<Place & { text: string }> {
  let [document, line] = [0, 1];
  for (const part of text.split(SEPARATOR)) {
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

/** The objects of one document, with lists opened. `count` is shared by a manifest, so that aliases cannot multiply. */
function objectsIn(values: unknown[], place: Place, count: { visited: number }): ManifestObject[] {
  const objects: ManifestObject[] = [];
  const add = (value: unknown, depth: number): void => {
    if (++count.visited > MAX_OBJECTS)
      throw new ManifestError(place, `there are more than ${MAX_OBJECTS} objects`);
    if (depth > MAX_LIST_DEPTH) throw new ManifestError(place, `lists nest deeper than ${MAX_LIST_DEPTH}`);
    if (value === null || value === undefined) return;
    const items = isMapping(value) ? listItems(value) : value;
    if (Array.isArray(items)) for (const item of items) add(item, depth + 1);
    else if (isMapping(value)) objects.push(toObject(value, place));
    else throw new ManifestError(place, 'this is not a Kubernetes object');
  };
  for (const value of values) add(value, 0);
  return objects;
}

/** The items of a typed list such as `ConfigMapList` may leave out their kind and version. */
function listItems({ apiVersion, kind, items }: Record<string, unknown>): unknown {
  if (kind === 'List') return items ?? [];
  if (!Array.isArray(items) || typeof kind !== 'string') return items;
  const type = { apiVersion, kind: kind.replace(/List$/, '') };
  return items.map((item: unknown) => (isMapping(item) && !item.kind ? { ...type, ...item } : item));
}

/** Every object of a manifest, with lists opened and empty documents dropped. */
export function parseManifest(text: string): ManifestObject[] {
  const count = { visited: 0 };
  return [...documents(text)].flatMap((document) =>
    objectsIn(parseDocument(document.text, document), document, count),
  );
}

/**
 * Helm's parser accepts some text that is not valid YAML. The `yaml` package reads past such faults. It is
 * eight times slower than js-yaml, so it gets only the documents that js-yaml rejects.
 */
function parseAcceptedDocument(text: string, place: Place): unknown[] {
  try {
    return parseDocument(text, place);
  } catch (error) {
    const options = { strict: false, uniqueKeys: false, merge: true, logLevel: 'silent' } as const;
    try {
      return [parseAllDocuments(text, options)[0]?.toJS()];
    } catch {
      throw error;
    }
  }
}

/** Reads a manifest that Helm has accepted. A document that cannot be read is skipped, and the first is named. */
export function parseAcceptedManifest(text: string): { objects: ManifestObject[]; skipped?: ManifestError } {
  const count = { visited: 0 };
  const objects: ManifestObject[] = [];
  let skipped: ManifestError | undefined;
  for (const document of documents(text)) {
    try {
      objects.push(...objectsIn(parseAcceptedDocument(document.text, document), document, count));
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      skipped ??= error;
      if (++count.visited > MAX_OBJECTS) break;
    }
  }
  return { objects, skipped };
}
