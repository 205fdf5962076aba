import { isDeepStrictEqual } from 'node:util';
import { isMapping, type FieldSet, type KubeObject, type ManagedFieldsEntry } from '../helm/object.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** Data keys have a rule of their own, and the rest is not the chart's to set. */
const IGNORED = /^\.(data|binaryData|stringData|status|metadata\.(?!labels\.|annotations\.).*)$/;

/** kubectl's commands that change single fields. Those that create an object own its defaults as well. */
const EDITORS = /^kubectl(-(set|patch|edit|label|annotate))?$/;

/** A value's children by path segment. List items count only if they have names. */
function children(value: unknown): [string, unknown][] {
  if (isMapping(value)) return Object.entries(value).map(([key, child]) => [`.${key}`, child]);
  const items = Array.isArray(value) ? value.filter(isMapping) : [];
  return items.flatMap((item) => (typeof item.name === 'string' ? [[`[${item.name}]`, item]] : []));
}

function shapeOf(fields: FieldSet): unknown {
  const entries = Object.entries(fields);
  const items = entries.filter(([key]) => key.startsWith('k:'));
  if (items.length)
    return items.map(([key, item]) => Object.assign({}, shapeOf(item), JSON.parse(key.slice(2))));
  return Object.fromEntries(
    entries.flatMap(([key, child]) => (key.startsWith('f:') ? [[key.slice(2), shapeOf(child)]] : [])),
  );
}

function isDeliberate({ operation, manager = '', subresource }: ManagedFieldsEntry): boolean {
  if (subresource) return subresource === 'scale';
  return operation === 'Apply' ? manager !== 'helm' : EDITORS.test(manager);
}

/** What earlier appliers and editors set on purpose. The live object would add every default. */
function appliedShapes({ metadata, spec }: KubeObject & { spec?: unknown }): unknown[] {
  const shapes = (metadata.managedFields ?? []).filter(isDeliberate).map((e) => shapeOf(e.fieldsV1 ?? {}));
  // Any number but the default was chosen by someone, even if no field manager says who.
  if (isMapping(spec) && spec.replicas !== 1) shapes.push({ spec: { replicas: {} } });
  try {
    return [...shapes, JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? '{}')];
  } catch {
    return shapes;
  }
}

function missing(applied: unknown, live: unknown, wanted: unknown, path: string): string[] {
  const [present, kept] = [new Map(children(live)), new Map(children(wanted))];
  return children(applied).flatMap(([segment, child]) => {
    const here = path + segment;
    const container = here === '.metadata.labels' || here === '.metadata.annotations';
    if (!present.has(segment) || (!container && IGNORED.test(here))) return [];
    return kept.has(segment) || container
      ? missing(child, present.get(segment), kept.get(segment), here)
      : [here];
  });
}

/** The paths of fields that someone set earlier and the chart lacks. */
export function leftoverFields(live: KubeObject, wanted: KubeObject): string[] {
  return [...new Set(appliedShapes(live).flatMap((applied) => missing(applied, live, wanted, '')))];
}

/** The paths of a field manager's fields that the chart lacks. An apply under that manager removes them. */
export function prunedFields(live: KubeObject, wanted: KubeObject, owned: FieldSet): string[] {
  return missing(shapeOf(owned), live, wanted, '');
}

function differing(before: unknown, after: unknown, path: string): string[] {
  if (path === '.status' || /^\.metadata\.(?!labels|annotations)/.test(path)) return [];
  if (isDeepStrictEqual(before, after)) return [];
  const [earlier, later] = [new Map(children(before)), children(after)];
  const hasUnnamed = Array.isArray(after) && later.length < after.length;
  if (!later.length || hasUnnamed || before === undefined) return [path];
  return later.flatMap(([segment, child]) => differing(earlier.get(segment), child, path + segment));
}

/** The paths of fields that a write adds or gives another value. */
export function changedFields(live: KubeObject, result: KubeObject): string[] {
  // An object that came in a list has no type of its own.
  return differing({ ...live, apiVersion: result.apiVersion, kind: result.kind }, result, '');
}
