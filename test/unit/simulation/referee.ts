import type { Actor, Attempt, Operation, Plan, Request, Result } from './actors.js';
import {
  keepsOlderObject,
  leavesTwoDeployed,
  limitOn,
  limitOnBeginning,
  limitOnPruning,
  LIMITS,
  looksLikeOwnPurge,
  mayReopen,
  requestKey,
  type Limit,
} from './limits.js';
import { isEntitled, Operations } from './operations.js';
import { fromRecord, historyOf, isOpen, type Release } from './release.js';
import { NAMESPACE, type Plural, type Resource, type Store } from './store.js';
import type { Trace } from './trace.js';

const ONCE = 'refused only once';

function describe({ actor, verb, plural, name, object }: Request & { object?: Resource }): string {
  const content = object && (plural === 'secrets' ? fromRecord(object).status : object.data?.value);
  return `${actor.name}: ${verb} ${name.replace('sh.helm.release.v1.', '')}${content ? ` = ${content}` : ''}`;
}

/** The operation that a request opens. An uninstall's later writes only repeat its opening one. */
function opening({ actor, opens }: Request): Plan | undefined {
  return opens && actor.operation?.verb !== opens.verb ? opens : undefined;
}

/** Judges from what clients really sent and what was really stored. It never looks into a Lease. */
export class Referee {
  readonly #store: Store;
  readonly #trace: Trace;
  readonly #inTurn: boolean;
  readonly #operations = new Operations();
  readonly #refusedOnce = new Set<string>();
  /** Releases with a record write that failed open, so that the guard's picture of them may be wrong. */
  readonly #unreviewed = new Set<string>();
  /** Releases in which a lost or excused record write, or Helm itself, may leave two revisions deployed. */
  readonly #disordered = new Set<string>();

  constructor(store: Store, trace: Trace, inTurn: boolean) {
    this.#store = store;
    this.#trace = trace;
    this.#inTurn = inTurn;
  }

  /** A request is before admission. Gives the limit that excuses it if it turns out to do harm. */
  admitting(attempt: Attempt): Limit | undefined {
    const { actor, plural, old } = attempt;
    // The guard may act on an unlock or a record's deletion as soon as it hears of it.
    if (actor.tool === 'kubectl' && plural === 'secrets' && old) this.#forfeit(fromRecord(old), actor.name);
    // A run gives its release up when it reports its failure, however late that report is stored.
    const written = plural === 'secrets' && attempt.object ? fromRecord(attempt.object) : undefined;
    if (written?.status === 'failed' && actor.operation?.release.revision === written.revision)
      this.#noteFailure(actor.operation);
    if (attempt.opens) this.#operations.tried(actor);
    return limitOn(attempt, {
      current: this.#operations.current(),
      failed: this.#operations.failed(),
      refusedOnce: this.#refusedOnce,
    });
  }

  refused(attempt: Attempt, message: string): void {
    const { actor, plural } = attempt;
    this.#trace.log(`${describe(attempt)} is refused: ${message.split('\n')[0]}`);
    this.#trace.seen.add(/\[helm-guard:(\w+)/.exec(message)?.[1] ?? 'refusal');
    if (message.includes(ONCE)) this.#refusedOnce.add(requestKey(attempt));
    const reportsFailure =
      plural === 'secrets' && attempt.object && fromRecord(attempt.object).status === 'failed';
    if (reportsFailure || (plural === 'configmaps' && actor.unopened)) actor.stoppedAt = Date.now();
    if (actor.operation?.overtaken) {
      const subject = { secrets: 'record', configmaps: 'object' }[plural as string] ?? 'hook';
      this.#trace.seen.add(`late ${subject} write refused`);
      actor.operation.heardLate ||= plural === 'secrets';
    } else if (actor.tool === 'helm' && !actor.unopened) {
      const named = Array.from(
        message.matchAll(new RegExp(`(?<!Job )\\b${NAMESPACE}/(\\w+)(?![\\w-])`, 'g')),
        (m) => m[1],
      );
      if (named.some((name) => name !== actor.release && name !== attempt.name))
        this.#breach(actor, 'refused because of another release', describe(attempt));
    }
  }

  /** A write is about to be stored. `limit` is what `admitting` gave for it. */
  storing(attempt: Attempt, limit: Limit | undefined, reviewed: boolean): void {
    const { actor, plural, old, object } = attempt;
    this.#trace.log(describe(attempt));
    if (!reviewed) this.#trace.note('failed open');
    if (!reviewed && plural === 'secrets') this.#unreviewed.add(actor.release);
    if (old === object) return;
    if (actor.tool === 'helm') this.#judgeHarm(attempt, reviewed ? limit : LIMITS.unheard);
    if (plural === 'secrets') this.#recordStoring(attempt);
  }

  /** A client has its answer. */
  answered(request: Request, result: Result): void {
    const { actor, plural } = request;
    const { outcome, code, message, warnings } = result;
    if (outcome !== 'stored' && outcome !== 'refused') this.#trace.note(outcome, describe(request));
    // Once the guard has refused an uninstall it knows of it, whatever becomes of its later writes.
    if (outcome !== 'stored' && opening(request) && actor.unopened !== 'refused')
      actor.unopened = outcome === 'refused' ? 'refused' : 'unheard';
    if (plural === 'secrets' && (outcome === 'lost' || outcome === 'outage')) {
      this.#disordered.add(actor.release);
      actor.failureUnheard ||=
        actor.tool === 'helm' &&
        outcome === 'outage' &&
        request.build?.(undefined).metadata.labels?.status === 'failed';
      // The guard may have seen the write that ends the operation, while Helm goes on without it.
      if (actor.operation) actor.operation.forfeited ??= 'a record write was lost';
    }
    if (actor.tool === 'kubectl' && outcome === 'refused') {
      if (code === 404) this.#trace.violate('a person is told NotFound', describe(request));
      else if (!message.includes(ONCE))
        this.#trace.violate('a person is refused outright', describe(request));
    }
    if (keepsOlderObject(request, result)) return;
    const uncontested = actor.operation && this.#operations.isUncontested(actor.operation);
    if (outcome === 'refused' && uncontested && !this.#disordered.has(actor.release))
      this.#breach(actor, 'a run is refused although nobody else began', describe(request));
    if (this.#inTurn) {
      if (outcome === 'refused') this.#trace.violate('a command is refused in its turn', describe(request));
      else if (warnings.length) this.#trace.violate('a command is warned in its turn', warnings.join(' '));
    }
  }

  repeated(request: Request, first: Result, second: Result): void {
    this.#trace.seen.add('a person repeats');
    if (second.outcome === 'refused' && second.old === first.old)
      this.#trace.violate("a person's repeat is refused", describe(request));
  }

  guardWrote(plural: Plural, old: Resource | undefined, stored: Resource | undefined): void {
    if (plural === 'leases' || !old) return;
    if (!stored) return this.#trace.violate('the guard deletes something', old.metadata.name);
    if (plural !== 'secrets') return;
    const [before, after] = [fromRecord(old), fromRecord(stored)];
    if (before.status === after.status) return;
    this.#trace.log(`guard: ${after.name}.v${after.revision} = ${after.status} (${after.description})`);
    if (!isOpen(before.status)) return;
    this.#trace.seen.add('recovery');
    for (const operation of this.#operations.onRevision(after.name, after.revision)) {
      const { actor } = operation;
      if (isEntitled(operation)) this.#breach(actor, 'a live run is marked failed', actor.name);
      else if (!actor.exited) this.#trace.seen.add('wrong guess');
    }
    this.#forfeit(after, 'recovery');
  }

  guardFailed(error: string): void {
    this.#trace.violate('the guard fails', error);
  }

  atRest(release: string): void {
    const history = historyOf(this.#store, release);
    const statuses = `${release} has ${history.map(({ revision, status }) => `v${revision} ${status}`).join(', ')}`;
    if (isOpen(history.at(-1)?.status)) this.#trace.violate('the head stays open', statuses);
    const excused = this.#disordered.has(release) || this.#unreviewed.has(release);
    if (history.filter(({ status }) => status === 'deployed').length > 1 && !excused)
      this.#trace.violate('two revisions are deployed', statuses);
  }

  #noteFailure(operation: Operation): void {
    operation.forfeited ??= 'it reported its failure';
    if (!operation.overtaken) operation.excuse ??= LIMITS.failedFirst;
  }

  #forfeit({ name, revision }: Release, reason: string): void {
    for (const operation of this.#operations.onRevision(name, revision)) operation.forfeited ??= reason;
  }

  #breach({ release }: Actor, kind: string, detail: string, limit?: Limit): void {
    const excuse = limit ?? (this.#unreviewed.has(release) ? LIMITS.unheard : undefined);
    if (excuse) this.#trace.note('excused', `${kind}, but ${excuse}`);
    else this.#trace.violate(kind, detail);
  }

  /** What a write would do to a release that its sender has no right to. */
  #harmOf({ actor, verb, plural, name, old, object }: Attempt): string | undefined {
    const head = historyOf(this.#store, actor.release).at(-1);
    const leaving = head?.status === 'uninstalling' || head?.status === 'uninstalled';
    if (plural === 'jobs' || plural === 'pods') return verb === 'CREATE' ? 'runs a hook' : undefined;
    if (plural === 'configmaps') {
      const listed = head?.objects.includes(name) && head.status !== 'uninstalled';
      if (verb !== 'DELETE') return listed ? 'changes an object' : undefined;
      return (listed && !leaving) || !actor.operation ? 'deletes an object' : undefined;
    }
    if (!old) return 'begins an operation';
    if (!object) return leaving ? undefined : 'deletes a record';
    const [before, after] = [fromRecord(old), fromRecord(object)];
    // A deployed revision below a finished head is meant to be superseded, whoever does it.
    const finished =
      head?.revision !== before.revision && /^(deployed|uninstalled)$/.test(head?.status ?? '');
    if (finished && before.status === 'deployed' && after.status === 'superseded') return undefined;
    return before.status === after.status ? undefined : 'changes a status';
  }

  #judgeHarm(attempt: Attempt, limit: Limit | undefined): void {
    const { actor } = attempt;
    const role = actor.operation?.overtaken ? 'an overtaken run' : actor.unopened && 'a refused run';
    const harm = role && this.#harmOf(attempt);
    if (!harm) return;
    this.#breach(actor, `${role} ${harm}`, describe(attempt), limit);
    if (attempt.plural === 'secrets') this.#disordered.add(actor.release);
  }

  #recordStoring(attempt: Attempt): void {
    const { actor, old, object } = attempt;
    const plan = opening(attempt);
    if (plan) return this.#begin(attempt, plan);
    const [before, after] = [old && fromRecord(old), object && fromRecord(object)];
    if (!before || before.status === after?.status) return;
    const affected = this.#operations.onRevision(before.name, before.revision);
    if (actor.tool === 'helm test') {
      if (affected.some((operation) => !operation.overtaken && mayReopen(attempt, operation)))
        this.#trace.note('excused', 'a test reopens a revision under the credential of its run');
      else this.#breach(actor, 'helm test changes a status', describe(attempt));
    }
    for (const operation of affected) {
      if (operation.actor === actor) {
        // An overtaken run stays overtaken, since its clean-up may follow.
        operation.ended = !operation.overtaken && !isOpen(after?.status);
        if (after?.status === 'failed') operation.failedAt = Date.now();
        continue;
      }
      // The writes of an overtaken or refused run have been judged already.
      const judged = actor.tool !== 'helm' || actor.operation?.overtaken || actor.unopened;
      if (!judged && isEntitled(operation))
        this.#breach(
          actor,
          "a run changes another's open record",
          describe(attempt),
          limitOnPruning(attempt, operation, this.#refusedOnce),
        );
      operation.forfeited ??= actor.name;
      if (!after && looksLikeOwnPurge(actor, operation)) operation.excuse ??= LIMITS.pruneLookalike;
    }
    if (!after) for (const operation of affected) operation.recordGone = Date.now();
  }

  #begin(attempt: Attempt, plan: Plan): void {
    const { actor } = attempt;
    if (leavesTwoDeployed(plan, historyOf(this.#store, actor.release))) this.#disordered.add(actor.release);
    const entitled = this.#operations.unfinished(actor.release).filter(isEntitled);
    for (const other of this.#operations.begin(actor, plan)) {
      if (!other.actor.exited) {
        const shared = other.actor.credential === actor.credential;
        this.#trace.note(shared ? 'overtaken under one credential' : 'overtaken', other.actor.name);
      }
      if (!entitled.includes(other)) continue;
      const limit = limitOnBeginning(actor, plan, other, this.#operations.unfinished(actor.release));
      const detail = `${actor.name} began its ${plan.verb} during the ${other.verb} of ${other.actor.name}`;
      this.#breach(actor, 'two operations at once', detail, limit);
    }
  }
}
