import { couldNotBecome, scalarsOf } from './differences.js';
import type { KubeObject } from './object.js';

/** One object as the cluster has it, and as each revision's manifest has it. Either may lack it. */
export interface Compared {
  name: string;
  live?: KubeObject;
  written: Map<number, KubeObject>;
}

export type LiveRevision =
  | { state: 'one'; revision: number }
  /** It is the live one among the revisions, but these objects have changed since in other ways. */
  | { state: 'changed'; revision: number; objects: string[] }
  | { state: 'several'; revisions: number[] }
  | { state: 'none' };

/** Helm or the API server sets these, whatever the manifest says. */
const NOT_STORED_AS_WRITTEN =
  /^\/(apiVersion$|kind$|status\/|stringData\/|metadata\/(namespace$|labels\/app\.kubernetes\.io\/managed-by$))/;

function fieldsOf(object: KubeObject | undefined): Map<string, string> {
  const scalars = object ? [...scalarsOf(object)] : [];
  return new Map(scalars.filter(([path, value]) => value !== 'null' && !NOT_STORED_AS_WRITTEN.test(path)));
}

function isStored(written: string, stored: string | undefined, path: string): boolean {
  if (stored !== undefined && (written === '0' || written === 'false')) return written === stored;
  return !couldNotBecome(written, stored, path);
}

/** The revisions that this object rules out, and whether it differs where all revisions agree. */
function compare({ live, written }: Compared, revisions: number[]): { excluded: number[]; changed: boolean } {
  const stored = fieldsOf(live);
  const manifests = revisions.map((revision) => fieldsOf(written.get(revision)));
  const excluded = new Set<number>();
  let changed = false;
  for (const path of new Set(manifests.flatMap((fields) => [...fields.keys()]))) {
    const values = manifests.map((fields) => fields.get(path));
    const actual = stored.get(path);
    const fits = values.map((value) => value !== undefined && isStored(value, actual, path));
    if (new Set(values).size === 1) {
      changed ||= !fits[0];
      continue;
    }
    // A revision that leaves a field unset fits, unless the field holds another revision's value.
    const setByOther = actual !== undefined && values.some((value, at) => value && fits[at]);
    for (const [at, revision] of revisions.entries())
      if (values[at] === undefined ? setByOther : !fits[at]) excluded.add(revision);
  }
  return { excluded: [...excluded], changed };
}

/** Which of these revisions the live objects show. */
export function liveRevision(revisions: number[], objects: Compared[]): LiveRevision {
  const results = objects.map((object) => ({ name: object.name, ...compare(object, revisions) }));
  const left = revisions.filter((revision) => !results.some(({ excluded }) => excluded.includes(revision)));
  const changed = results.filter((result) => result.changed).map(({ name }) => name);
  const [revision] = left;
  if (revision === undefined) return { state: 'none' };
  if (left.length > 1) return changed.length ? { state: 'none' } : { state: 'several', revisions: left };
  return changed.length ? { state: 'changed', revision, objects: changed } : { state: 'one', revision };
}
