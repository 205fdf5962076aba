import { hash } from 'node:crypto';
import { parseAcceptedManifest } from './manifest.js';
import { isMapping, type KubeObject, type ObjectRef } from './object.js';
import { inflate, parsePayload, textOf, type Encoded } from './payload.js';

/** The fields of one object that two revisions set differently. Values are digests, so it is safe to keep. */
export interface Difference extends ObjectRef {
  fields: { path: string; first?: string; second?: string }[];
}

function digest(value: string | undefined): string | undefined {
  return value === undefined ? undefined : hash('sha256', value, 'base64');
}

/** Every scalar of an object by its path. A list item goes by its name, since the API server may reorder them. */
export function scalarsOf(object: (KubeObject & { stringData?: object }) | undefined): Map<string, string> {
  const scalars = new Map<string, string>();
  const visit = (value: unknown, path: string): void => {
    if (typeof value !== 'object' || value === null) return void scalars.set(path, String(value));
    for (const [key, child] of Object.entries(value)) {
      const name = Array.isArray(value) && isMapping(child) && textOf(child.name);
      visit(child, `${path}/${name || key}`);
    }
  };
  visit(object, '');
  // The API server stores a Secret's stringData as data.
  for (const [key, text] of Object.entries(object?.stringData ?? {}))
    scalars.set(`/data/${key}`, Buffer.from(String(text)).toString('base64'));
  return scalars;
}

const QUANTITY = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkKMGTPE]?)(i?)$/;

/** The number that a quantity such as `1Gi` or `500m` stands for. Any other text gives NaN. */
function amountOf(text: string): number {
  const [, number, prefix = '', binary] = QUANTITY.exec(text) ?? [];
  const power = prefix ? 'num kMGTPE'.indexOf(prefix.replace('K', 'k')) - 3 : 0;
  return Number((Number(number) * (binary ? 1024 : 1000) ** power).toPrecision(12));
}

/** The API server fills in what is missing or empty, and respells quantities. It leaves data as it is. */
export function couldNotBecome(
  written: string | undefined,
  stored: string | undefined,
  path: string,
): boolean {
  if (written === stored || written === 'null') return false;
  if (path.startsWith('/data/')) return true;
  if (written === undefined || ['', '0', 'false'].includes(written)) return false;
  return stored === undefined || amountOf(written) !== amountOf(stored);
}

function objectsOf(record: Encoded): Map<string, [ObjectRef, KubeObject]> {
  const { manifest, hooks } = parsePayload(inflate(record));
  const texts = [manifest, ...(Array.isArray(hooks) ? hooks.filter(isMapping).map((h) => h.manifest) : [])];
  const { objects } = parseAcceptedManifest(texts.map(textOf).join('\n---\n'));
  return new Map(
    objects.map((object) => {
      const { apiVersion, kind, metadata } = object;
      const ref = { apiVersion, kind, name: metadata.name ?? '', namespace: metadata.namespace || undefined };
      return [JSON.stringify(ref), [ref, object]];
    }),
  );
}

/** Compares the objects and hooks that two records both list. */
export function readDifferences(first: Encoded, second: Encoded): Difference[] {
  const others = objectsOf(second);
  return [...objectsOf(first)].flatMap(([key, [ref, object]]) => {
    const other = others.get(key)?.[1];
    if (!other) return [];
    const [mine, theirs] = [scalarsOf(object), scalarsOf(other)];
    const fields = [...new Set([...mine.keys(), ...theirs.keys()])]
      .filter((path) => couldNotBecome(theirs.get(path), mine.get(path), path))
      .map((path) => ({ path, first: digest(mine.get(path)), second: digest(theirs.get(path)) }));
    return fields.length ? [{ ...ref, fields }] : [];
  });
}

/** Whether a write changes fields to the first revision's values, and none to the second's. */
export function appliesFirst({ fields }: Difference, object: KubeObject, old?: KubeObject): boolean {
  const [after, before] = [scalarsOf(object), scalarsOf(old)];
  const changed = fields
    .filter(({ path }) => after.get(path) !== before.get(path))
    .map((field) => ({ ...field, value: digest(after.get(field.path)) }));
  return changed.some((f) => f.value === f.first) && !changed.some((f) => f.value === f.second);
}
