import { isMapping, type FieldSet, type KubeObject } from '../helm/object.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** Data keys have a rule of their own, and the rest is not the chart's to set. */
const IGNORED = /^\.(data|binaryData|stringData|status|metadata\.(?!labels\.|annotations\.).*)$/;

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

/** What earlier appliers set on purpose. The live object would add every default. */
function appliedShapes({ metadata }: KubeObject): unknown[] {
  const applies = (metadata.managedFields ?? []).filter(
    (e) => e.operation === 'Apply' && e.manager !== 'helm' && !e.subresource,
  );
  const shapes = applies.map((entry) => shapeOf(entry.fieldsV1 ?? {}));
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

/** The paths of fields that an earlier applier set and the chart lacks. */
export function leftoverFields(live: KubeObject, wanted: KubeObject): string[] {
  return [...new Set(appliedShapes(live).flatMap((applied) => missing(applied, live, wanted, '')))];
}
