import type { Metadata } from './object.js';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const RELEASE_NAME = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';

/** Marks an object that existed before the release named here, until that release has deployed with it. */
export const ADOPTED_BY = 'helm-guard.io/adopted-by';
/** Names the release that gave the object up, which may not take it back meanwhile. */
export const ADOPTED_FROM = 'helm-guard.io/adopted-from';

/** A release as its objects' annotations name it. */
export interface Owner {
  namespace: string;
  name: string;
}

/** Where an existing object stands towards one release. `unknown` is for an owner whose records are hidden. */
export type Standing = 'own' | 'unowned' | 'orphaned' | 'owned' | 'unknown';

export function ownerOf(metadata: Metadata | undefined): Owner | undefined {
  const name = metadata?.annotations?.[RELEASE_NAME];
  const namespace = metadata?.annotations?.[RELEASE_NAMESPACE];
  return name && namespace ? { namespace, name } : undefined;
}

export function ownerKey(owner: Owner): string {
  return `${owner.namespace}/${owner.name}`;
}

export function sameOwner(a: Owner | undefined, b: Owner | undefined): boolean {
  return a?.name === b?.name && a?.namespace === b?.namespace;
}

/** Helm's own test, which needs the label as well as both annotations. */
export function isOwnedBy(metadata: Metadata, release: Owner): boolean {
  return metadata.labels?.[MANAGED_BY] === 'Helm' && sameOwner(ownerOf(metadata), release);
}

export function isAdoptedBy(metadata: Metadata, release: Owner): boolean {
  return metadata.annotations?.[ADOPTED_BY] === ownerKey(release);
}

export function wasGivenUpBy(metadata: Metadata, release: Owner): boolean {
  return metadata.annotations?.[ADOPTED_FROM] === ownerKey(release);
}
