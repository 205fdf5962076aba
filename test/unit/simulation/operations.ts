import type { Actor, Operation, Plan } from './actors.js';
import { REQUEST_TIMEOUT } from './world.js';

/** Whether an operation still has the right to its release. */
export function isEntitled({ actor, ended, forfeited, overtaken }: Operation): boolean {
  return !ended && !forfeited && !overtaken && !actor.exited && !actor.silent;
}

/** The operations that have really begun, in the order in which their opening writes were stored. */
export class Operations {
  readonly #all: Operation[] = [];
  /** When admission last saw each run try to begin. */
  readonly #tries = new Map<Actor, number>();

  tried(actor: Actor): void {
    this.#tries.set(actor, Date.now());
  }

  /** Whether no other run's try to begin can have overlapped or followed this one's, or shared its credential. */
  isUncontested({ actor, admitted, ended, overtaken, recordGone }: Operation): boolean {
    const rivals = [...this.#tries].filter(([other]) => other !== actor && other.release === actor.release);
    const contested = rivals.some(
      ([other, at]) => at >= admitted - REQUEST_TIMEOUT || other.credential === actor.credential,
    );
    return !contested && !ended && !overtaken && !recordGone;
  }

  unfinished(release: string): Operation[] {
    return this.#all.filter((operation) => operation.release.name === release && !operation.ended);
  }

  onRevision(release: string, revision: number): Operation[] {
    return this.unfinished(release).filter((operation) => operation.release.revision === revision);
  }

  /** The operations that are open, or were recovered and have no successor. */
  current(): Operation[] {
    return this.#all.filter(({ ended, overtaken }) => !ended && !overtaken);
  }

  failed(): Operation[] {
    return this.#all.filter(({ failedAt }) => failedAt !== undefined);
  }

  /** Notes a new operation, and gives the others that it has just overtaken. */
  begin(actor: Actor, plan: Plan): Operation[] {
    if (actor.operation) actor.operation.ended = true;
    // Helm goes on changing the release that it holds in memory.
    const operation: Operation = {
      ...structuredClone(plan),
      actor,
      admitted: this.#tries.get(actor) ?? Date.now(),
    };
    const overtaken: Operation[] = [];
    for (const other of this.unfinished(actor.release).filter((earlier) => !earlier.overtaken)) {
      // Two uninstalls of one record want the same thing, so either may finish it.
      const repeats = plan.verb === 'uninstall' && other.verb === 'uninstall' && !other.recordGone;
      if (repeats) other.forfeited = operation.forfeited = 'the uninstall was repeated';
      else overtaken.push(Object.assign(other, { overtaken: { at: Date.now(), by: operation } }));
    }
    this.#all.push(operation);
    Object.assign(actor, { operation, unopened: undefined });
    return overtaken;
  }
}
