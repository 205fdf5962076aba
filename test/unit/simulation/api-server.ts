import { STORE_GRACE } from '../../../src/lock/state.js';
import type { RecordWrite } from '../../../src/validators/record-write.js';
import type { Process } from './referee.js';
import { ReplicaCrash, type Replica, type World } from './replica.js';
import { RELEASE, type Draft, type Stored } from './store.js';

/** `unruled` is a failure that the guard did not cause and may know nothing of. */
export type Answer = 'stored' | 'refused' | 'unruled';

/** Sends each write to either replica, and stores it some time after it was admitted. */
export class ApiServer {
  readonly #world: World;
  readonly #replicas: Replica[];
  readonly #failOpen: boolean;

  constructor(world: World, replicas: Replica[], failOpen: boolean) {
    this.#world = world;
    this.#replicas = replicas;
    this.#failOpen = failOpen;
  }

  async history(): Promise<Stored[]> {
    await this.#world.clock.hop();
    return this.#world.store.records;
  }

  async write(process: Process, verb: RecordWrite['verb'], draft: Draft): Promise<Answer> {
    const { clock, store, referee, faults } = this.#world;
    const { revision, status, stamps } = draft;
    const end = (answer: Answer, why: string): Answer => {
      referee.log(`${process.name} ${verb} v${revision} ${status}: ${why}`);
      referee.seen.add(why);
      if (status === 'superseded' && answer === 'unruled') referee.supersedeLost = true;
      return answer;
    };
    // Helm's writes are unconditional: when the record changes meanwhile, the API server reviews them again.
    for (;;) {
      await clock.hop();
      const old = verb === 'create' ? undefined : store.get(revision);
      if (verb !== 'create' && !old) return end('unruled', 'not found');
      const base = { release: RELEASE, revision, status, caller: process.caller, byHand: false };
      let write: RecordWrite = { ...base, verb: 'create', stamps };
      if (old && verb === 'update') write = { ...base, verb, stamps, old };
      if (old && verb === 'delete') write = { ...base, verb, status: old.status };
      const refusal = await this.#ask((replica) => replica.reviewRecord(write), undefined);
      if (refusal === 'outage') return end('unruled', 'outage');
      if (refusal) return end('refused', refusal.code);

      // The grace also has to cover the rest of the review.
      await clock.sleep(clock.upTo(clock.chance(0.1) ? STORE_GRACE - 1000 : 10));
      if (clock.chance(faults.loss)) return end('unruled', 'lost');
      const current = store.get(revision);
      if (verb === 'create' && current) return end('unruled', 'already exists');
      if (current?.resourceVersion !== old?.resourceVersion) continue;
      end('stored', 'stored');
      referee.stored(process, revision, old, verb === 'delete' ? undefined : status);
      if (verb === 'delete') store.remove(revision);
      else store.put(draft);
      return 'stored';
    }
  }

  async object(process: Process, verb: 'write' | 'delete'): Promise<boolean> {
    const { id } = process.caller;
    await this.#world.clock.hop();
    const answer = await this.#ask(
      (replica) => (verb === 'write' ? replica.reviewObjectWrite(id) : replica.reviewObjectDelete(id)),
      true,
    );
    this.#world.referee.log(`${process.name} ${verb}s an object: ${answer}`);
    if (answer === false) this.#world.referee.seen.add(`object ${verb} refused`);
    return answer === true;
  }

  async #ask<T>(review: (replica: Replica) => Promise<T>, allowed: T): Promise<T | 'outage'> {
    const { clock, referee } = this.#world;
    try {
      return await review(this.#replicas[clock.upTo(this.#replicas.length)]!);
    } catch (error) {
      if (!(error instanceof ReplicaCrash)) throw error;
      referee.seen.add('replica crash');
      if (!this.#failOpen) return 'outage';
      referee.bypassed = true;
      return allowed;
    }
  }
}
