import type { Metadata } from '../helm/object.js';
import type { Lock } from './state.js';

// An adopted object is normally marked by an annotation. Where the server may not patch it, the lock remembers it.

/** The starts of the objects' UIDs, by resource. */
export type Unmarked = NonNullable<Lock['unmarked']>;

/** This many of one resource fit into a Lease several times over. */
const MAX_PER_RESOURCE = 2000;

export const UID_PREFIX = 8;

function keyOf({ uid = '' }: Metadata): string {
  return uid.slice(0, UID_PREFIX);
}

export function isUnmarkedAdoption({ unmarked = {} }: Lock, metadata: Metadata): boolean {
  return Object.values(unmarked).some((keys) => keys.includes(keyOf(metadata)));
}

export function toUnmarked(objects: { resource: string; metadata: Metadata }[]): Unmarked | undefined {
  const unmarked: Unmarked = {};
  for (const { resource, metadata } of objects) (unmarked[resource] ??= []).push(keyOf(metadata));
  return objects.length ? unmarked : undefined;
}

export function addUnmarked(lock: Lock, added: Unmarked | undefined): Lock {
  if (!added) return lock;
  const unmarked = { ...lock.unmarked };
  for (const [resource, keys] of Object.entries(added))
    unmarked[resource] = [...new Set([...(unmarked[resource] ?? []), ...keys])].slice(-MAX_PER_RESOURCE);
  return { ...lock, unmarked };
}

/** Forgets all but these objects. */
export function keepUnmarked(lock: Lock, objects: Metadata[]): Lock {
  const kept = new Set(objects.map(keyOf));
  const left = Object.entries(lock.unmarked ?? {})
    .map(([resource, keys]): [string, string[]] => [resource, keys.filter((key) => kept.has(key))])
    .filter(([, keys]) => keys.length);
  return { ...lock, unmarked: left.length ? Object.fromEntries(left) : undefined };
}
