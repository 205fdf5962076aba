import type { Answer, ApiServer } from './api-server.js';
import type { Process } from './referee.js';
import { STALE_AFTER, type World } from './replica.js';
import type { Draft } from './store.js';

export interface Command {
  verb: 'install' | 'upgrade' | 'rollback' | 'uninstall';
  fails?: boolean;
  atomic?: boolean;
  hooks?: boolean;
  keepHistory?: boolean;
  /** It falls silent in mid-operation for longer than `stale-after`, and then carries on. */
  stalls?: boolean;
  /** Time between reading the history and the first write. */
  renders?: number;
  /** It is killed after so many writes. */
  killedAfter?: number;
}

const MAX_HISTORY = 4;

class Killed extends Error {}

/** One Helm process, write for write as in pkg/action of Helm 3.19. */
export class Helm {
  readonly #world: World;
  readonly #api: ApiServer;
  readonly #process: Process;
  readonly #command: Command;
  #writes = 0;

  constructor(world: World, api: ApiServer, process: Process, command: Command) {
    this.#world = world;
    this.#api = api;
    this.#process = process;
    this.#command = command;
  }

  async run(): Promise<void> {
    const { verb, fails = false } = this.#command;
    try {
      if (verb === 'install') await this.#install(fails);
      else if (verb === 'upgrade') await this.#upgrade(fails);
      else if (verb === 'rollback') await this.#rollback(fails);
      else await this.#uninstall(fails, this.#command.keepHistory);
    } catch (error) {
      if (!(error instanceof Killed)) throw error;
    }
    this.#world.referee.log(`${this.#process.name} exits`);
    this.#process.exited = true;
  }

  /** With `--replace`, but never over a deployed revision: there Helm leaves two deployed even when alone. */
  async #install(fails: boolean): Promise<void> {
    const inUse = (await this.#api.history()).at(-1);
    if (inUse && inUse.status !== 'uninstalled' && inUse.status !== 'failed') return;
    const draft = await this.#render(1, 'pending-install');
    const history = inUse ? await this.#api.history() : [];
    if (history.some((record) => record.status === 'deployed')) return;
    const last = history.at(-1);
    if (last) draft.revision = last.revision + 1;
    if (last && last.status !== 'failed' && (await this.#update(last, 'superseded')) !== 'stored') return;
    if ((await this.#write('create', draft)) !== 'stored') return;
    if ((await this.#apply(draft)) && !fails) await this.#update(draft, 'deployed');
    else if (this.#command.atomic) await this.#uninstall(false);
    else await this.#update(draft, 'failed');
  }

  async #upgrade(fails: boolean): Promise<void> {
    const history = await this.#api.history();
    const last = history.at(-1);
    if (!last || last.status.startsWith('pending-')) return;
    const current = history.findLast((record) => record.status === 'deployed') ?? last;
    if (!['deployed', 'failed', 'superseded'].includes(current.status)) return;
    const draft = await this.#render(last.revision + 1, 'pending-upgrade');
    if (!(await this.#pruneAndCreate(draft))) return;
    if ((await this.#apply(draft)) && !fails) {
      await this.#update(current, 'superseded');
      await this.#update(draft, 'deployed');
      return;
    }
    await this.#update(current);
    await this.#update(draft, 'failed');
    if (!this.#command.atomic) return;
    const good = (await this.#api.history()).some((r) => ['deployed', 'superseded'].includes(r.status));
    if (good) await this.#rollback(false);
  }

  async #rollback(fails: boolean): Promise<void> {
    const current = (await this.#api.history()).at(-1);
    if (!current) return;
    const draft = await this.#render(current.revision + 1, 'pending-rollback');
    if (!(await this.#pruneAndCreate(draft))) return;
    const applied = await this.#apply(draft);
    // A failed hook leaves the record pending.
    if (fails && this.#command.hooks) return;
    if (!applied || fails) {
      await this.#update(current, applied ? current.status : 'superseded');
      await this.#update(draft, 'failed');
      return;
    }
    for (const record of await this.#api.history())
      if (record.status === 'deployed') await this.#update(record, 'superseded');
    await this.#update(draft, 'deployed');
  }

  async #uninstall(fails: boolean, keepHistory = false): Promise<void> {
    const { referee } = this.#world;
    const history = await this.#api.history();
    const last = history.at(-1);
    if (!last) return;
    if (last.status !== 'uninstalled') {
      const draft = { ...last, status: 'uninstalling', stamps: { ...last.stamps, deleted: this.#stamp() } };
      const answers = [await this.#update(draft)];
      if (this.#command.hooks) answers.push(await this.#update(draft));
      // Helm goes on whatever the answer, and the guard can only stop what it has refused.
      if (answers.includes('unruled')) referee.bypassed = true;
      if (fails) return;
      this.#mayDie();
      const displaced = this.#process.displaced;
      if (!(await this.#api.object(this.#process, 'delete'))) return;
      if (!answers.includes('stored') && !displaced && !referee.bypassed)
        referee.acts(this.#process, 'deleted an object although it was refused', true);
      await this.#wait();
      if (keepHistory) await this.#update(draft, 'uninstalled');
    }
    for (const record of keepHistory ? [] : history)
      if ((await this.#write('delete', record)) !== 'stored') return;
  }

  async #render(revision: number, status: string): Promise<Draft> {
    const stamps = { lastDeployed: this.#stamp(), deleted: '' };
    await this.#world.clock.sleep(this.#command.renders ?? 0);
    return { revision, status, stamps };
  }

  async #pruneAndCreate(draft: Draft): Promise<boolean> {
    const history = await this.#api.history();
    const deployed = history.findLast((record) => record.status === 'deployed');
    const surplus = Math.max(0, history.length - MAX_HISTORY + 1);
    for (const record of history.filter((other) => other !== deployed).slice(0, surplus))
      if ((await this.#write('delete', record)) === 'refused') return false;
    return (await this.#write('create', draft)) === 'stored';
  }

  async #apply(draft: Draft): Promise<boolean> {
    if (this.#command.hooks) await this.#update(draft);
    this.#mayDie();
    if (!(await this.#api.object(this.#process, 'write'))) return false;
    await this.#wait();
    if (this.#command.hooks) await this.#update(draft);
    return this.#api.object(this.#process, 'write');
  }

  async #wait(): Promise<void> {
    const { clock } = this.#world;
    const stalls = this.#command.stalls && this.#process.open && !this.#process.stalled;
    if (stalls) this.#process.stalled = true;
    await clock.sleep(stalls ? STALE_AFTER + clock.upTo(6000) : clock.upTo(clock.chance(0.5) ? 1500 : 20));
  }

  #update(draft: Draft, status = draft.status): Promise<Answer> {
    return this.#write('update', { ...draft, status });
  }

  #write(verb: 'create' | 'update' | 'delete', draft: Draft): Promise<Answer> {
    this.#mayDie();
    return this.#api.write(this.#process, verb, draft);
  }

  #mayDie(): void {
    if (this.#writes++ === this.#command.killedAfter) throw new Killed();
  }

  /** Helm's stamps have nanoseconds, so no two are equal. */
  #stamp(): string {
    const { clock } = this.#world;
    return new Date(clock.now).toISOString().replace('Z', `${100_000 + clock.upTo(900_000)}Z`);
  }
}
