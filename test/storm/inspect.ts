import { parseManifest } from '../../src/helm/manifest.js';
import type { KubeObject } from '../../src/helm/object.js';
import type { List } from '../../src/kube/client.js';
import { pathOf } from '../../src/kube/paths.js';
import { releaseOf } from '../harness/records.js';
import type { Space } from '../harness/space.js';

export const RELEASE = 'web';

async function itemsOf(space: Space, plural: string): Promise<KubeObject[]> {
  return (await space.client.api.call<List<KubeObject>>('GET', pathOf('v1', plural, space.name))).items ?? [];
}

function describe(objects: KubeObject[]): string[] {
  return objects.map(({ metadata, data }) => `${metadata.name}=${data?.marker}`).toSorted();
}

/** What is wrong with the release, if anything: it needs one deployed revision that is live, or to be all gone. */
export async function corruptionOf(space: Space): Promise<string | undefined> {
  const [records, live] = await Promise.all([itemsOf(space, 'secrets'), itemsOf(space, 'configmaps')]);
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
