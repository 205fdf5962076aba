import { ApiError } from '../../../src/kube/client.js';
import { chance, sleep, upTo } from './clock.js';
import { SimulatedKube, type Lag } from './kube.js';
import { startReplica, type AdmissionResponse, type Replica } from './replica.js';
import type { World } from './world.js';

/** The server answers by its outage policy after this long. */
const DEADLINE = 8000;

/** A place for one replica, which may crash at any request and is then started again with empty memory. */
export class GuardPod {
  readonly lag: Lag;
  readonly #world: World;
  readonly #reviews = new Set<(answer: undefined) => void>();
  #replica?: Replica;

  constructor(world: World, lag: Lag) {
    this.#world = world;
    this.lag = lag;
  }

  get ready(): boolean {
    return this.#replica !== undefined;
  }

  async start(): Promise<void> {
    const { store, referee, faults } = this.#world;
    const kube: SimulatedKube = new SimulatedKube(store, this.lag, {
      onStep: () => {
        if (this.#reviews.size && chance(faults.crash)) this.#crash(kube);
      },
      onWrite: (plural, old, stored) => referee.guardWrote(plural, old, stored),
    });
    this.#replica = await startReplica(kube, (error) => {
      if (!(error instanceof ApiError)) referee.guardFailed(String(error));
    });
  }

  /** Gives nothing if the replica is down, dies meanwhile, or cannot decide. */
  review(body: object): Promise<AdmissionResponse | undefined> {
    const replica = this.#replica;
    if (!replica) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const answer = (response: AdmissionResponse | undefined): void => {
        this.#reviews.delete(answer);
        clearTimeout(timer);
        resolve(response);
      };
      const fail = (error: unknown): void => {
        this.#world.referee.guardFailed(String(error));
        answer(undefined);
      };
      const timer = setTimeout(fail, DEADLINE, 'a review passed its deadline');
      this.#reviews.add(answer);
      replica.review(JSON.parse(JSON.stringify(body))).then(answer, fail);
    });
  }

  stop(): void {
    this.#replica?.stop();
    this.#replica = undefined;
  }

  #crash(kube: SimulatedKube): void {
    kube.dead = true;
    this.stop();
    this.#world.trace.note('replica crash');
    for (const answer of this.#reviews) answer(undefined);
    void sleep(upTo(3000)).then(() => this.start());
  }
}
