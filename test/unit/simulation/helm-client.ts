import type { Actor, Plan, Request, Result } from './actors.js';
import type { ApiServer } from './api-server.js';
import { hop, sleep, upTo } from './clock.js';
import { runHook } from './kubelet.js';
import { historyOf, hookObject, ownedObject, recordName, stamp, toRecord, type Release } from './release.js';
import type { Plural } from './store.js';
import { STALE_AFTER, type World } from './world.js';

export class Killed extends Error {}

/** What befalls a process before its write of the given number. */
export interface Mishap {
  kind: 'stall' | 'kill';
  before: number;
}

const AS_HELM = { fieldManager: 'helm' };
const DELETE_TIMEOUT = 30_000;

/** Helm's storage driver, Kubernetes client and hook runner. A method says whether Helm saw it succeed. */
export class HelmClient {
  readonly #world: World;
  readonly #api: ApiServer;
  readonly #actor: Actor;
  readonly #mishap?: Mishap;
  #writes = 0;

  constructor(world: World, api: ApiServer, actor: Actor, mishap: Mishap | undefined) {
    this.#world = world;
    this.#api = api;
    this.#actor = actor;
    this.#mishap = mishap;
  }

  async history(): Promise<Release[]> {
    await hop();
    return structuredClone(historyOf(this.#world.store, this.#actor.release));
  }

  async existing(names: string[]): Promise<string[]> {
    await hop();
    return names.filter((name) => this.#world.store.get('configmaps', name));
  }

  /** Makes room first, and never at the cost of the last deployed revision. */
  async createRecord(plan: Plan, historyMax?: number): Promise<boolean> {
    if (historyMax) {
      const history = await this.history();
      const deployed = history.findLast(({ status }) => status === 'deployed');
      const excess = Math.max(0, history.length - (historyMax - 1));
      const outcomes: Result['outcome'][] = [];
      for (const old of history.filter((release) => release !== deployed).slice(0, excess))
        outcomes.push((await this.deleteRecord(old)).outcome);
      if (outcomes.some((outcome) => outcome !== 'stored' && outcome !== 'not found')) return false;
    }
    const record = toRecord(plan.release, 'createdAt');
    const { name } = record.metadata;
    return this.#stored({ verb: 'CREATE', plural: 'secrets', name, build: () => record, opens: plan });
  }

  /** The update is unconditional, and replaces the labels and annotations too. */
  updateRecord(release: Release, opens?: Plan): Promise<boolean> {
    const record = toRecord(release, 'modifiedAt');
    const { name } = record.metadata;
    return this.#stored({ verb: 'UPDATE', plural: 'secrets', name, build: () => record, opens });
  }

  deleteRecord(release: Release): Promise<Result> {
    return this.#send({ verb: 'DELETE', plural: 'secrets', name: recordName(release) });
  }

  async createObjects(release: Release): Promise<boolean> {
    let created = true;
    for (const name of release.objects) created = (await this.#create(release, name)) && created;
    return created;
  }

  #create(release: Release, name: string): Promise<boolean> {
    const build = () => ownedObject(release, name);
    return this.#stored({ verb: 'CREATE', plural: 'configmaps', name, build, options: AS_HELM });
  }

  /** Creates or patches each object, and then prunes. Adds the names that it tried to create to `created`. */
  async apply(release: Release, known: string[], created: string[]): Promise<boolean> {
    let patched = true;
    for (const name of release.objects) {
      await hop();
      const live = this.#world.store.get('configmaps', name);
      if (!live) {
        created.push(name);
        if (!(await this.#create(release, name))) return false;
      } else if (!known.includes(name)) {
        return false;
      } else if (live.data?.value !== release.value) {
        const build: Request['build'] = (old) => ({ ...old!, data: { ...old?.data, value: release.value } });
        const request = { verb: 'UPDATE', plural: 'configmaps', name, build, options: AS_HELM } as const;
        patched = (await this.#stored(request)) && patched;
      }
    }
    // Helm 3 only logs a prune that fails.
    if (patched) await this.deleteObjects(known.filter((name) => !release.objects.includes(name)));
    return patched;
  }

  async deleteObjects(names: string[]): Promise<boolean> {
    let deleted = true;
    for (const name of names) deleted = (await this.#delete('configmaps', name)) && deleted;
    return deleted;
  }

  /** Helm looks by name, so an object that someone has created again keeps it waiting. */
  async waitUntilGone(plural: Plural, names: string[]): Promise<boolean> {
    for (let waited = 0; waited < DELETE_TIMEOUT; waited += 2000) {
      if (!names.some((name) => this.#world.store.get(plural, name))) return true;
      await sleep(2000);
    }
    return false;
  }

  /** Each hook has the default policy, before-hook-creation. Helm ignores a failure of the record write. */
  async runHooks(release: Release, event: string, fails: boolean, opens?: Plan): Promise<boolean> {
    for (const hook of release.hooks.filter(({ events }) => events.includes(event))) {
      const { plural, name } = hook;
      if (!(await this.#delete(plural, name)) || !(await this.waitUntilGone(plural, [name]))) return false;
      hook.lastRun = { started_at: stamp(), completed_at: '', phase: 'Running' };
      await this.updateRecord(release, opens);
      const build = () => hookObject(hook);
      const succeeded =
        (await this.#stored({ verb: 'CREATE', plural, name, build, options: AS_HELM })) &&
        (await runHook(this.#world.store, hook, !fails));
      hook.lastRun = { ...hook.lastRun, completed_at: stamp(), phase: succeeded ? 'Succeeded' : 'Failed' };
      if (!succeeded) return false;
    }
    return true;
  }

  async #delete(plural: Plural, name: string): Promise<boolean> {
    const { code } = await this.#send({
      verb: 'DELETE',
      plural,
      name,
      options: { propagationPolicy: 'Background' },
    });
    return code === 200 || code === 404;
  }

  async #stored(request: Omit<Request, 'actor'>): Promise<boolean> {
    return (await this.#send(request)).outcome === 'stored';
  }

  async #send(request: Omit<Request, 'actor'>): Promise<Result> {
    const actor = this.#actor;
    if (++this.#writes === this.#mishap?.before) {
      this.#world.trace.note(this.#mishap.kind, actor.name);
      if (this.#mishap.kind === 'kill') throw new Killed();
      // Late stores may have begun the silence already, so it counts well before stale-after.
      await sleep(STALE_AFTER / 4);
      actor.silent = true;
      await sleep(STALE_AFTER * 0.75 + upTo(STALE_AFTER * 0.75));
    }
    return this.#api.write({ ...request, actor });
  }
}
