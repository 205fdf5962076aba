import type { Contents } from './contents.js';
import type { StringMap } from './object.js';

/** A controller that recovers its own pending records. */
export type ManagingController = 'Flux' | 'k3s';

const K3S_LABEL = 'helmcharts.helm.cattle.io/configHash';

export function k3sJobOf(release: string): string {
  return `helm-install-${release}`;
}

/** k3s uninstalls a release that it finds `failed`, so any one sign of it is enough. */
export function managingControllerOf(
  name: string,
  labels: StringMap,
  contents: Pick<Contents, 'fluxLabelled'> | undefined,
  pod?: string,
): ManagingController | undefined {
  // Kubernetes cuts a generated name's prefix to 58 characters.
  if (K3S_LABEL in labels || pod?.startsWith(`${k3sJobOf(name)}-`.slice(0, 58))) return 'k3s';
  return contents?.fluxLabelled ? 'Flux' : undefined;
}

/** Flux keeps a digest of each revision, and does not roll back to one whose manifest someone else has changed. */
export function mayChangeManifest(contents: Pick<Contents, 'fluxLabelled'> | undefined): boolean {
  return !contents?.fluxLabelled;
}
