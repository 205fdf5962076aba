import jsonPatch from 'fast-json-patch';
import { isMapping, type FieldSet, type KubeObject } from '../helm/object.js';
import { isHelmsApply, isPlaceholder } from './field-managers.js';
import type { Patch } from './metadata-patch.js';

/** The key under which a field set names this item of a list. */
function keyOfItem(item: unknown, fields: FieldSet): string | undefined {
  return Object.keys(fields).find((key) => {
    const wanted = key.startsWith('k:') ? (JSON.parse(key.slice(2)) as object) : undefined;
    return wanted && isMapping(item) && Object.entries(wanted).every(([name, value]) => item[name] === value);
  });
}

/** The value without the fields that `former` owns and `applied` does not. */
function withoutFields(value: unknown, former: FieldSet, applied: FieldSet): unknown {
  const keep = (child: unknown, key: string | undefined): unknown[] => {
    const [owned, wanted] = key === undefined ? [] : [former[key], applied[key]];
    if (!owned) return [child];
    return wanted ? [withoutFields(child, owned, wanted)] : [];
  };
  if (Array.isArray(value)) return value.flatMap((item: unknown) => keep(item, keyOfItem(item, former)));
  if (!isMapping(value)) return value;
  const entries = Object.entries(value).flatMap(([name, child]) =>
    keep(child, `f:${name}`).map((kept) => [name, kept]),
  );
  return Object.fromEntries(entries);
}

/**
 * Adoption had to guess which field manager would apply the object. If another one does, this has the same effect
 * as a right guess: the guessed manager goes, and with it the former pod template's fields that the chart lacks.
 */
export function firstApplyPatch(object: KubeObject & { spec?: unknown }, manager: string): Patch {
  const { managedFields = [] } = object.metadata;
  const guess = managedFields.find((entry) => isPlaceholder(entry) && entry.manager !== manager);
  const applied = managedFields.find((entry) => entry.manager === manager && isHelmsApply(entry));
  if (!guess || !applied) return [];
  const [former, wanted] = [guess.fieldsV1?.['f:spec'], applied.fieldsV1?.['f:spec']];
  const spec = former && wanted ? withoutFields(object.spec, former, wanted) : object.spec;
  return [
    {
      op: 'replace',
      path: '/metadata/managedFields',
      value: managedFields.filter((entry) => entry !== guess),
    },
    ...jsonPatch.compare({ spec: object.spec }, { spec }),
  ];
}
