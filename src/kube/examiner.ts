import type { Contents, Hook } from '../helm/contents.js';
import { groupKind, lastWritten, type ObjectRef } from '../helm/object.js';
import { attemptOf } from '../helm/payload.js';
import type { Operation, ReleaseId, Revision } from '../helm/record.js';
import { stewardOf, type Steward } from '../helm/steward.js';
import type { PodRef } from '../operations/caller.js';
import {
  judge,
  podFate,
  shortestSilence,
  type Evidence,
  type Pod,
  type Verdict,
} from '../operations/liveness.js';
import type { Attempt, Holder } from '../operations/lock.js';
import { canBeUnready, hasFinished, readinessOf, type Workload } from '../operations/readiness.js';
import { FULL_ACCESS, type Access } from './access.js';
import { ignoring, type Kube } from './client.js';
import type { Lookup, Objects } from './objects.js';
import { pathOf } from './paths.js';
import type { Records } from './records.js';

export interface Examination {
  verdict: Verdict;
  /** What the lock should remember, so that the next look can tell whether anything advanced. */
  progress?: Holder['progress'];
}

interface Sample {
  runningHooks: number;
  unready: number;
  score: number;
  changed: number;
}

export function hookRunsIn(hook: Hook, operation: Operation): boolean {
  const event = operation === 'uninstall' ? 'delete' : operation;
  return hook.events.includes(`pre-${event}`) || hook.events.includes(`post-${event}`);
}

export function lastSignOf(holder: Holder, head: Revision): number {
  return Math.max(holder.seen, head.written, holder.progress?.at ?? 0);
}

/** Gathers the evidence for the verdict on a holder. */
export class Examiner {
  readonly #kube: Kube;
  readonly #records: Records;
  readonly #objects: Objects;
  readonly #accessOf: (holder: Holder) => Access;

  /** `accessOf` keeps a hand-made record from learning about objects that its author cannot read. */
  constructor(
    kube: Kube,
    records: Records,
    objects: Objects,
    accessOf = (_holder: Holder): Access => FULL_ACCESS,
  ) {
    this.#kube = kube;
    this.#records = records;
    this.#objects = objects;
    this.#accessOf = accessOf;
  }

  pod({ namespace, name }: PodRef): Promise<Pod | undefined> {
    return this.#kube.find<Pod>(pathOf('v1', 'pods', namespace, name));
  }

  /** Reads the release's objects only if `sample` is set. By default it is once they could decide. */
  async examine(
    id: ReleaseId,
    holder: Holder,
    head: Revision,
    staleAfter: number,
    sample?: boolean,
  ): Promise<Examination> {
    const evidence: Evidence = { forced: head.unlock, runningHooks: 0, lastSign: lastSignOf(holder, head) };
    const pod = holder.caller?.pod;
    if (pod) evidence.pod = await this.pod(pod).then((found) => podFate(holder, found), ignoring(403));
    const podDied = evidence.pod !== undefined && evidence.pod !== 'alive';
    const deep = sample ?? Date.now() - evidence.lastSign >= shortestSilence(staleAfter);
    if (head.unlock || !(deep || podDied)) return { verdict: judge(evidence, staleAfter, Date.now()) };

    const contents = await this.#records.contents(id, head);
    // The record may have been written by another run than the one that the lock names.
    if (contents && attemptOf(head.status, contents.stamps) !== holder.attempt) evidence.pod = undefined;
    const seen = contents
      ? await this.#sample(holder, contents, deep)
      : { runningHooks: 0, unready: 1, score: 0, changed: 0 };
    const now = Date.now();
    evidence.runningHooks = seen.runningHooks;
    if (!deep) return { verdict: judge(evidence, staleAfter, now) };

    // Only a new high counts, so that a crash loop does not pass for progress.
    const before = holder.progress ?? { score: seen.score, at: Math.min(now, seen.changed) };
    const advanced = seen.runningHooks > 0 || seen.score > before.score;
    const progress = advanced ? { score: Math.max(seen.score, before.score), at: now } : before;
    const lastSign = Math.max(evidence.lastSign, progress.at);
    return { verdict: judge({ ...evidence, unready: seen.unready, lastSign }, staleAfter, now), progress };
  }

  /** The controller that this pending record must be left to, if any. */
  async steward(id: ReleaseId, { operation, caller }: Attempt, head: Revision): Promise<Steward | undefined> {
    const opened = operation === 'uninstall' ? undefined : await this.#records.open(id, head);
    return opened?.contents && stewardOf(id.name, opened.labels, opened.contents, caller?.pod?.name);
  }

  async #sample(holder: Holder, contents: Contents, deep: boolean): Promise<Sample> {
    const access = this.#accessOf(holder);
    const read = async <T extends ObjectRef>(entries: T[]): Promise<(Lookup<T> & { hidden: boolean })[]> =>
      Promise.all(
        (await this.#objects.lookup(entries, contents.target, true)).map(async (lookup) => {
          const hidden =
            !!lookup.error || (!!lookup.resource && !(await access('get', lookup.resource, lookup.ref)));
          return { ...lookup, hidden, object: hidden ? undefined : lookup.object };
        }),
      );
    const uninstalls = holder.operation === 'uninstall';
    const [hookLookups, objects] = await Promise.all([
      read(
        contents.hooks.filter(
          (h) => hookRunsIn(h, holder.operation) && ['Job.batch', 'Pod'].includes(groupKind(h)),
        ),
      ),
      read(deep ? contents.objects.filter((entry) => uninstalls || canBeUnready(entry)) : []),
    ]);
    const hooks = (
      await Promise.all(hookLookups.filter((hook) => !hook.hidden).map((hook) => this.#runsOf(hook)))
    ).flat();

    const sample = {
      runningHooks: hooks.filter((hook) => !hasFinished(hook)).length,
      unready: 0,
      score: 0,
      changed: 0,
    };
    sample.score = hooks.length - sample.runningHooks;
    for (const { ref, object, hidden } of objects) {
      const gone = { ready: !object?.metadata.deletionTimestamp, score: Number(!object) };
      // Helm does not wait for an object that it has yet to create.
      const state = uninstalls ? gone : object && readinessOf(ref, object);
      sample.unready += Number(hidden || state?.ready === false);
      sample.score += state?.score ?? 0;
    }
    for (const { metadata } of [...hooks, ...objects.flatMap(({ object }) => object ?? [])]) {
      sample.changed = Math.max(sample.changed, lastWritten(metadata, 'status') + 1000);
    }
    return sample;
  }

  async #runsOf({ entry, ref, resource, object }: Lookup<Hook>): Promise<Workload[]> {
    if (entry.name || !resource) return object ? [object] : [];
    const runs: Workload[] = [];
    for await (const live of this.#objects.list(resource, ref.namespace, undefined, true)) {
      if (live.object.metadata.generateName === entry.generateName) runs.push(live.object);
    }
    return runs;
  }
}
