import { parseManifest } from '../../src/helm/manifest.js';
import type { KubeObject } from '../../src/helm/object.js';
import { pathOf } from '../../src/kube/paths.js';
import { releaseOf } from '../harness/records.js';
import type { Space } from '../harness/space.js';

export const RELEASE = 'web';

function describe(objects: KubeObject[]): string[] {
  return objects.map(({ metadata, data }) => `${metadata.name}=${data?.marker}`).toSorted();
}

/** What is wrong with the release, if anything: it needs one deployed revision that is live, or to be all gone. */
export async function corruptionOf(space: Space): Promise<string | undefined> {
  const itemsOf = (plural: string) => space.client.list(pathOf('v1', plural, space.name));
  const [records, live] = await Promise.all([itemsOf('secrets'), itemsOf('configmaps')]);
  if (!records.length) return live.length ? 'objects without a release' : undefined;
  const revisions = records
    .map(({ metadata }) => metadata.labels!)
    .toSorted((a, b) => Number(a.version) - Number(b.version));
  const deployed = revisions.filter(({ status }) => status === 'deployed');
  if (/^pending|^uninstalling/.test(revisions.at(-1)!.status!)) return 'stuck';
  if (deployed.length !== 1) return deployed.length ? 'several revisions deployed' : 'no revision deployed';
  const wanted = describe(
    parseManifest((await releaseOf(space, RELEASE, Number(deployed[0]!.version))).manifest),
  );
  const found = describe(live);
  if (wanted.some((object) => !found.includes(object))) return 'objects differ from the deployed revision';
  return found.length > wanted.length ? 'stray objects' : undefined;
}
