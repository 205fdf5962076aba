import { changes, harmOfLate, harmOfRefused, limitOf } from './harm.js';
import { LIMITS, type Limit } from './limits.js';
import type { Injections, Run } from './run.js';
import { headOf, type StoredRecord } from './state.js';
import type { Outcome } from './world.js';
import { describeWrite, isStored, refusalOf, type Answered } from './write.js';

export interface Problem {
  /** The same for every scenario that goes wrong in this way. */
  kind: string;
  detail: string;
}

const ONCE = 'refused only once';

/** What the judge has learnt about a run. */
interface Facts {
  run: Run;
  /** Whether it ever opened an operation. */
  began?: boolean;
  /** Whether another operation began before this run was done. */
  overtaken?: boolean;
  /** The uninstall that repeated this one, as long as no other operation has begun. */
  repeatedBy?: Facts;
  refused?: boolean;
  /** The head as the run's first step left it. */
  record?: StoredRecord;
  /** Whether that record has been deleted since. */
  recordGone?: boolean;
  /** The command that this run repeats because it was refused once. */
  repeats?: Facts;
}

/**
 * Follows the guarded world step by step, and decides whether each refusal is an intended difference and
 * each stored write harmless. It knows what the commands sent and were told, and never reads the lock.
 */
export class Judge {
  /** The intended refusals, by run, which the plain world is given too. */
  readonly injections = new Map<string, Injections>();
  /** What the scenario reached, for the summary. */
  readonly reached = new Set<string>();
  /** Set when the last step's command was refused once, and has to be repeated now. */
  mustRepeat = false;
  readonly #facts = new Map<Run, Facts>();
  #last?: Facts;
  readonly #removed = new Set<string>();
  readonly #refusedOnce = new Set<string>();
  /** Releases whose holder a limit has made unknowable. From then on they only have to equal plain Helm. */
  readonly #unknowable = new Set<string>();

  observe(outcome: Outcome): Problem | undefined {
    const { run, step, writes } = outcome;
    const facts = this.#facts.get(run) ?? { run, repeats: this.mustRepeat ? this.#last : undefined };
    this.#facts.set(run, facts);
    this.#last = facts;
    this.mustRepeat = false;
    if (step.action === 'kill') this.reached.add('a kill');
    if (step.action === 'resume' && facts.overtaken) this.reached.add('a late run');
    if (step.action === 'unlock') this.reached.add('an unlock');
    if (step.action === 'delete the record of') this.reached.add('a deleted record');
    let problem: Problem | undefined;
    for (const write of writes) {
      const found = refusalOf(write)
        ? this.#refusal(facts, write, outcome)
        : this.#admission(facts, write, outcome);
      problem ??= found;
    }
    this.#remember(facts, outcome);
    return problem;
  }

  #remember(facts: Facts, { run, step, after }: Outcome): void {
    if (step.action === 'run') facts.record = headOf(after, run.command.release);
    for (const other of this.#facts.values())
      if (other.record && !after.records.has(`${other.record.release}.v${other.record.revision}`))
        other.recordGone = true;
    // An overtaken run holds nothing, whatever it managed to write.
    if (facts.overtaken) run.open = undefined;
    if (run.result?.code === 0 && run.command.verb !== 'kubectl' && !facts.overtaken)
      for (const write of run.writes)
        if (write.method === 'DELETE' && isStored(write)) this.#removed.add(write.name);
    for (const name of after.summaries.keys()) this.#removed.delete(name);
  }

  /** The other runs on the same release. */
  #others({ run }: Facts): Facts[] {
    const all = [...this.#facts.values()];
    return all.filter((other) => other.run !== run && other.run.command.release === run.command.release);
  }

  #meet(limit: Limit): undefined {
    this.reached.add(`limit: ${LIMITS[limit]}`);
  }

  #refusal(facts: Facts, write: Answered, outcome: Outcome): Problem | undefined {
    const { id, verb } = facts.run.command;
    const { code, text } = refusalOf(write)!;
    const reason = this.#whyIntended(facts, write, outcome);
    if (!reason) {
      const who = facts.repeats ? `repeated ${verb}` : verb;
      const kind = `${code} refused ${who} (${write.target} write) for no intended reason`;
      return { kind, detail: `${id}: ${describeWrite(write)}: ${text}` };
    }
    if (!facts.refused) this.reached.add(`intended refusal: ${reason}`);
    if (text.includes(ONCE)) {
      this.#refusedOnce.add(requestOf(facts, write));
      if (!facts.overtaken && !facts.repeats && reason === ONCE) this.mustRepeat = true;
    }
    facts.refused = true;
    this.injections.set(id, (this.injections.get(id) ?? new Map()).set(write.key, write.answer));
    return undefined;
  }

  #whyIntended(facts: Facts, write: Answered, { before }: Outcome): string | undefined {
    const { code, text } = refusalOf(write)!;
    const { verb, release } = facts.run.command;
    if (this.#unknowable.has(release)) return 'after a limit';
    if (facts.overtaken) return 'a late run';
    // Helm ignores some refusals and carries on, so the rest of a refused command is refused too.
    if (facts.refused && !facts.began) return 'the rest of a refused command';
    if (verb === 'test' && write.target === 'record') {
      const stored = before.records.get(write.name);
      if (stored?.status !== write.status || facts.recordGone) return 'a test with an old status';
    }
    if (text.includes(ONCE)) return !facts.repeats && this.#isAmbiguous(facts, write) ? ONCE : undefined;
    const busy = code === 'ReleaseBusy' && verb !== 'kubectl' && !facts.began;
    return busy && this.#others(facts).some(({ run }) => run.open) ? 'the release is busy' : undefined;
  }

  /** Whether the request could equally come from a run that has to be stopped. */
  #isAmbiguous(facts: Facts, write: Answered): boolean {
    const { identity, verb } = facts.run.command;
    const suspect = ({ run, began, overtaken, refused }: Facts) =>
      run.command.identity === identity &&
      run.command.verb !== 'kubectl' &&
      (overtaken || refused || (began && run.result?.code === 1));
    if (this.#others(facts).some(suspect)) return true;
    const uses = ({ run, record }: Facts) =>
      run !== facts.run && run.open && record?.hooks.includes(write.name);
    return verb === 'uninstall' && write.method === 'DELETE' && [...this.#facts.values()].some(uses);
  }

  #admission(facts: Facts, write: Answered, outcome: Outcome): Problem | undefined {
    const { id, verb, release } = facts.run.command;
    const problem = (kind?: string) =>
      kind && !this.#unknowable.has(release) ? { kind, detail: `${id}: ${describeWrite(write)}` } : undefined;
    if (facts.overtaken) return problem(this.#lateWrite(facts, write, outcome));
    if (write.opened) return problem(this.#begin(facts, write.opened));
    if (verb === 'test') {
      const stale = write.target === 'record' && isStored(write) && changes(write, outcome);
      return problem(stale ? 'a test wrote an old record over a newer one' : undefined);
    }
    const harm = facts.refused && !facts.began && harmOfRefused(write, outcome);
    return problem(harm ? `a refused ${verb} ${harm}` : undefined);
  }

  #begin(facts: Facts, operation: string): string | undefined {
    const { identity, release } = facts.run.command;
    facts.began = true;
    let kind: string | undefined;
    for (const other of this.#others(facts)) {
      const repeats = operation === 'uninstall' && other.run.command.verb === 'uninstall';
      other.repeatedBy = repeats && (isUnfinished(other) || other.repeatedBy) ? facts : undefined;
    }
    for (const other of this.#others(facts).filter(isUnfinished)) {
      const { open, result, command } = other.run;
      other.overtaken = true;
      other.run.open = undefined;
      // Nothing is left to protect once Helm has exited by itself.
      if (!open || (result && !result.signal)) continue;
      if (operation === 'uninstall' && open.operation === 'uninstall') {
        this.reached.add('a repeated uninstall');
      } else if (operation === 'uninstall' && open.operation === 'install' && command.identity === identity) {
        this.#meet('atomicLookalike');
        this.#unknowable.add(release);
      } else kind = `${operation} was admitted during an open ${open.operation}`;
    }
    return kind;
  }

  #lateWrite(facts: Facts, write: Answered, outcome: Outcome): string | undefined {
    const { identity, verb, release } = facts.run.command;
    const harm = harmOfLate(
      write,
      outcome,
      this.#removed,
      facts.recordGone ? undefined : facts.record?.revision,
    );
    if (!harm || this.#unknowable.has(release)) return undefined;
    if (facts.repeatedBy && isUnfinished(facts.repeatedBy)) return this.#meet('repeatedUninstall');
    if (this.#refusedOnce.has(requestOf(facts, write)) && !refusedItself(facts, write)) {
      this.#unknowable.add(release);
      return this.#meet('secondLateRun');
    }
    const twin = this.#others(facts).find(
      (other) => other.run.command.identity === identity && isUnfinished(other),
    );
    const limit = twin?.record && limitOf(write, outcome, twin.record, Boolean(facts.recordGone));
    return limit ? this.#meet(limit) : `a late ${verb} ${harm}`;
  }
}

/** Whether admission must still let the run write: it holds the release, or was unlocked and may return. */
function isUnfinished({ run, overtaken }: Facts): boolean {
  return !overtaken && (Boolean(run.open) || run.unlocked);
}

/** A request as admission sees it, apart from the revision that it names. */
function requestOf({ run: { command } }: Facts, write: Answered): string {
  return [command.release, command.identity, write.method, write.status ?? write.name].join(' ');
}

/** A run that retries its own refused request is no second run. */
function refusedItself(facts: Facts, write: Answered): boolean {
  const request = requestOf(facts, write);
  return facts.run.writes.some((other) => refusalOf(other) && requestOf(facts, other) === request);
}
