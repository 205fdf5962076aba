import pLimit from 'p-limit';
import { lists, type Contents } from '../helm/contents.js';
import type { Metadata, ObjectRef } from '../helm/object.js';
import { isOwnedBy, ownerKey, ownerOf, sameOwner, type Owner, type Standing } from '../helm/ownership.js';
import { DRIVERS, type ReleaseId, type Revision } from '../helm/record.js';
import { isNamespaceName, isReleaseName } from '../policy/rules.js';
import { CONCURRENCY } from './objects.js';
import type { Records } from './records.js';

/** Where a release's records are, and the manifests that make objects its own. */
export interface Installed {
  id: ReleaseId;
  head: Revision;
  /** Of the head and the deployed revision. An entry is undefined if that record is unreadable. */
  manifests: (Contents | undefined)[];
}

/** Makes the index know every release of this name. Gives false if some could not be seen. */
export type Prepare = (owner: Owner) => Promise<boolean>;

/** Finds the releases that objects name as their owners. It remembers answers, so make one per question. */
export class Owners {
  readonly #records: Records;
  readonly #prepare?: Prepare;
  readonly #found = new Map<string, Promise<Installed | 'gone' | 'unknown'>>();

  constructor(records: Records, prepare?: Prepare) {
    this.#records = records;
    this.#prepare = prepare;
  }

  locate(owner: Owner): Promise<Installed | 'gone' | 'unknown'> {
    const found = this.#found.get(ownerKey(owner)) ?? this.#locate(owner);
    this.#found.set(ownerKey(owner), found);
    return found;
  }

  /** Whether the release is installed and lists the object. An unreadable record is taken to list it. */
  async holds(owner: Owner, ref: ObjectRef): Promise<'owned' | 'orphaned' | 'unknown'> {
    const release = await this.locate(owner);
    if (typeof release === 'string') return release === 'gone' ? 'orphaned' : release;
    return release.manifests.some((contents) => !contents || contents.incomplete || lists(contents, ref))
      ? 'owned'
      : 'orphaned';
  }

  async standing(ref: ObjectRef, metadata: Metadata, release: Owner): Promise<Standing> {
    if (isOwnedBy(metadata, release)) return 'own';
    const owner = ownerOf(metadata);
    return !owner || sameOwner(owner, release) ? 'unowned' : this.holds(owner, ref);
  }

  async #locate(owner: Owner): Promise<Installed | 'gone' | 'unknown'> {
    if (!isReleaseName(owner.name) || !isNamespaceName(owner.namespace)) return 'gone';
    const complete = (await this.#prepare?.(owner)) ?? true;
    const known = this.#records.index.named(owner.name);
    const isHome = (id: ReleaseId): boolean => id.namespace === owner.namespace;
    // A watched index may lag behind a release that has only just been created.
    const home = this.#prepare
      ? known.map(({ id }) => id).filter(isHome)
      : DRIVERS.map((driver) => ({ ...owner, driver }));
    for (const id of home) {
      const installed = await this.#installed(id, owner);
      if (installed) return installed;
    }
    // Flux may keep the records in any namespace, and only the payload says which release they are.
    const elsewhere = await pLimit(CONCURRENCY).map(
      known.filter(({ id }) => !isHome(id)),
      async ({ id, head }) =>
        (await this.#records.contents(id, head))?.target === owner.namespace
          ? this.#installed(id, owner)
          : undefined,
    );
    return elsewhere.find(Boolean) ?? (complete ? 'gone' : 'unknown');
  }

  async #installed(id: ReleaseId, owner: Owner): Promise<Installed | undefined> {
    const records = this.#records;
    const head = this.#prepare ? records.cachedHead(id) : await records.head(id);
    if (!head || head.status === 'uninstalled') return undefined;
    const deployed = head.status === 'deployed' ? undefined : records.index.lastDeployed(id);
    const manifests = await Promise.all(
      (deployed ? [head, deployed] : [head]).map((r) => records.contents(id, r)),
    );
    return (manifests[0]?.target ?? id.namespace) === owner.namespace ? { id, head, manifests } : undefined;
  }
}
