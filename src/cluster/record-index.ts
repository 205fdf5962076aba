import type { KubeObject } from '../helm/object.js';
import { readRecord, releaseKey, type Driver, type ReleaseId, type Revision } from '../helm/record.js';
import type { Sink } from '../kube/watch.js';

export interface History {
  id: ReleaseId;
  revisions: Map<number, Revision>;
  head: Revision;
  /** The numbers of the `deployed` revisions. A healthy release has at most one. */
  deployed: Set<number>;
}

/** The metadata of every record, by release. No question that admission asks walks a history. */
export class RecordIndex {
  readonly #byName = new Map<string, Map<string, History>>();
  readonly #onChange: (id: ReleaseId) => void;

  constructor(onChange: (id: ReleaseId) => void) {
    this.#onChange = onChange;
  }

  get(id: ReleaseId): History | undefined {
    return this.#byName.get(id.name)?.get(releaseKey(id));
  }

  /** Releases of this name, in any namespace. */
  named(name: string): History[] {
    return [...(this.#byName.get(name)?.values() ?? [])];
  }

  all(): History[] {
    return [...this.#byName.keys()].flatMap((name) => this.named(name));
  }

  lastDeployed(id: ReleaseId): Revision | undefined {
    const history = this.get(id);
    return history?.revisions.get([...history.deployed].reduce((a, b) => Math.max(a, b), 0));
  }

  sink(driver: Driver): Sink<KubeObject> {
    return {
      put: (object) => {
        const record = readRecord(driver, object.metadata);
        if (record) this.#put(record.id, record.revision);
      },
      remove: (object) => {
        const record = readRecord(driver, object.metadata);
        if (record) this.#remove(record.id, [record.revision.revision]);
      },
      retain: (uids) => {
        for (const { id, revisions } of this.all().filter((history) => history.id.driver === driver)) {
          const gone = [...revisions.values()].filter(({ uid }) => !uids.has(uid));
          if (gone.length)
            this.#remove(
              id,
              gone.map(({ revision }) => revision),
            );
        }
      },
    };
  }

  #put(id: ReleaseId, revision: Revision): void {
    let history = this.get(id);
    if (!history) {
      history = { id, revisions: new Map(), head: revision, deployed: new Set() };
      this.#byName.set(
        id.name,
        (this.#byName.get(id.name) ?? new Map<string, History>()).set(releaseKey(id), history),
      );
    }
    history.revisions.set(revision.revision, revision);
    if (revision.revision >= history.head.revision) history.head = revision;
    if (revision.status === 'deployed') history.deployed.add(revision.revision);
    else history.deployed.delete(revision.revision);
    this.#onChange(id);
  }

  #remove(id: ReleaseId, numbers: number[]): void {
    const history = this.get(id);
    if (!history) return;
    for (const number of numbers) {
      history.revisions.delete(number);
      history.deployed.delete(number);
    }
    const { revisions, head } = history;
    if (!revisions.size) {
      this.#byName.get(id.name)?.delete(releaseKey(id));
      if (!this.#byName.get(id.name)?.size) this.#byName.delete(id.name);
    } else if (!revisions.has(head.revision)) {
      history.head =
        revisions.get(head.revision - 1) ??
        [...revisions.values()].reduce((a, b) => (a.revision > b.revision ? a : b));
    }
    this.#onChange(id);
  }
}
