import type { KubeObject } from '../../src/helm/object.js';
import { decodePayload } from '../harness/records.js';
import type { Ref, Space } from '../harness/space.js';
import type { Values } from './chart.js';

export interface StoredRecord {
  release: string;
  revision: number;
  status: string;
  value: string;
  objects: string[];
  hooks: string[];
}

/** A namespace between two steps. Names have the form `configmaps/a`, and `a.v1` for records. */
export interface State {
  records: Map<string, StoredRecord>;
  /** What the worlds must agree on, for each record, object and hook. */
  summaries: Map<string, string>;
  objects: Ref[];
}

const WATCHED = [
  ['v1', 'Secret'],
  ['v1', 'ConfigMap'],
  ['rbac.authorization.k8s.io/v1', 'Role'],
  ['v1', 'ServiceAccount'],
  ['batch/v1', 'Job'],
] as const;

export const EMPTY: State = { records: new Map(), summaries: new Map(), objects: [] };

export function nameOf({ kind, metadata }: Ref): string {
  return `${kind.toLowerCase()}s/${metadata.name}`;
}

function decode({ data }: KubeObject): StoredRecord {
  const text = decodePayload(data!.release!);
  const payload: { name: string; version: number; info: { status: string }; config: Values } =
    JSON.parse(text);
  const { value, objects, hooks } = payload.config;
  return {
    release: payload.name,
    revision: payload.version,
    status: payload.info.status,
    value,
    objects: objects.map(nameOf),
    hooks: hooks.map(nameOf),
  };
}

export async function readState(space: Space): Promise<State> {
  const state: State = { records: new Map(), summaries: new Map(), objects: [] };
  const read = async ([apiVersion, kind]: (typeof WATCHED)[number]) => {
    for (const item of await space.client.list(space.path({ apiVersion, kind, metadata: { name: '' } }))) {
      const { name, labels = {} } = item.metadata;
      if (labels.owner === 'helm') {
        const record = decode(item);
        const key = `${record.release}.v${record.revision}`;
        state.records.set(key, record);
        state.summaries.set(key, `${record.status}:${record.value}`);
      } else {
        const ref = { apiVersion, kind, metadata: { name: name! } };
        state.objects.push(ref);
        state.summaries.set(nameOf(ref), [labels.value, labels.patched].filter(Boolean).join('+'));
      }
    }
  };
  await Promise.all(WATCHED.map(read));
  return state;
}

export function headOf({ records }: State, release: string): StoredRecord | undefined {
  const own = [...records.values()].filter((record) => record.release === release);
  return own.toSorted((a, b) => a.revision - b.revision).at(-1);
}

/** Each name whose summary differs, with both summaries. */
export function differences(from: State, to: State): string[] {
  const show = ({ summaries }: State, name: string) => summaries.get(name) ?? 'absent';
  return [...new Set([...from.summaries.keys(), ...to.summaries.keys()])]
    .filter((name) => show(from, name) !== show(to, name))
    .toSorted()
    .map((name) => `${name} ${show(from, name)} -> ${show(to, name)}`);
}
