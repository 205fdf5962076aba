import { operationOf, UNLOCK_ANNOTATION } from '../../src/helm/record.js';
import { until } from '../harness/processes.js';
import { releaseOf, revised, store, toRecord } from '../harness/records.js';
import { Space } from '../harness/space.js';
import type { Cluster } from './cluster.js';
import { forecast, type Forecast } from './forecast.js';
import { Run, type Injections } from './run.js';
import type { Command, Step } from './scenario.js';
import { EMPTY, headOf, readState, type State } from './state.js';
import type { Answered } from './write.js';

/** What one step did in one world. */
export interface Outcome {
  step: Step;
  run: Run;
  /** How the run stood after the step. */
  end: string;
  writes: Answered[];
  before: State;
  after: State;
}

function endOf({ result }: Run): string {
  if (!result) return 'paused';
  return result.signal ? 'killed' : `exit ${result.code}`;
}

/** One scenario's namespace in one cluster. Only one run moves at a time, which makes it deterministic. */
export class World {
  readonly runs = new Map<string, Run>();
  /** The run that last opened an operation on each release. */
  readonly #latest = new Map<string, Run>();
  readonly #cluster: Cluster;
  readonly #space: Space;
  #state = EMPTY;

  constructor(cluster: Cluster, space: Space) {
    this.#cluster = cluster;
    this.#space = space;
  }

  static async create(cluster: Cluster): Promise<World> {
    return new World(cluster, await Space.create(cluster.plane.client, 4));
  }

  /** A step about a run is pointless if that run was refused, or ended before its pause. */
  applies(step: Step): boolean {
    if (step.action === 'run') return true;
    const run = this.runs.get(step.id)!;
    return step.action === 'kill' || step.action === 'resume' ? run.isPaused : Boolean(run.open);
  }

  forecast(command: Command): Promise<Forecast> {
    return forecast(this.#cluster, this.#space, command);
  }

  async perform(step: Step, injections?: Injections): Promise<Outcome> {
    const before = this.#state;
    const run =
      step.action === 'run'
        ? new Run(this.#cluster, this.#space, step.command, injections)
        : this.runs.get(step.id)!;
    this.runs.set(run.command.id, run);
    const known = run.writes.length;
    if (step.action === 'run') await run.untilPausedOrEnded();
    else if (step.action === 'resume') await run.resume();
    else if (step.action === 'kill') await run.kill();
    else await this.#unlock(run, step.action !== 'unlock');
    // A rollback or uninstall whose hook failed exits with its record open. The guard recovers that at a time of
    // its own choosing, so both worlds are unlocked before they are looked at.
    const { release } = run.command;
    if (run.writes.slice(known).some((write) => write.opened)) this.#latest.set(release, run);
    if (run.result && !run.result.signal && this.#latest.get(release) === run) await this.#unlock(run, false);
    const after = await readState(this.#space);
    this.#state = (await this.#removeStrays(after)) ? await readState(this.#space) : after;
    return { step, run, end: endOf(run), writes: run.writes.slice(known), before, after };
  }

  async stop(): Promise<void> {
    await Promise.all([...this.runs.values()].map((run) => run.kill()));
  }

  async #unlock(run: Run, byDeleting: boolean): Promise<void> {
    if (!run.open) return;
    const [space, { release }, { revision }] = [this.#space, run.command, run.open];
    run.open = undefined;
    run.unlocked = true;
    const record = space.record(release, revision);
    if (byDeleting) {
      await space.remove(record);
      return;
    }
    const unlocked = async () => {
      const metadata = (await space.get(record))?.metadata;
      if (!metadata || !operationOf(metadata.labels?.status)) return true;
      if (!this.#cluster.guard) {
        const failed = revised(await releaseOf(space, release, revision), { status: 'failed' });
        await store(space, 'admin', 'PUT', toRecord(failed));
        return true;
      }
      const { resourceVersion, annotations } = metadata;
      if (!annotations?.[UNLOCK_ANNOTATION])
        await space.patch(record, {
          metadata: { resourceVersion, annotations: { [UNLOCK_ANNOTATION]: 'true' } },
        });
      return false;
    };
    await until('the unlock', unlocked, 30_000);
  }

  /** A later install would adopt the objects that an ended release left, and adoption is not compared. */
  async #removeStrays(state: State): Promise<boolean> {
    const runs = [...this.runs.values()];
    const strays = state.objects.filter(({ metadata: { name } }) => {
      const own = runs.filter(({ command }) => command.release === name);
      return own.length && !headOf(state, name) && !own.some((run) => run.isPaused);
    });
    for (const stray of strays) await this.#space.remove(stray);
    return strays.length > 0;
  }
}
