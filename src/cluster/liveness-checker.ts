import { HOOK_ANNOTATION, hookRunsIn, type Contents, type Hook } from '../helm/contents.js';
import { groupKind, lastWritten, type KubeObject, type ObjectRef } from '../helm/object.js';
import { isOwnedBy } from '../helm/ownership.js';
import { attemptOf } from '../helm/payload.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { k3sJobOf, managingControllerOf, type ManagingController } from '../helm/managing-controller.js';
import type { PodRef } from '../lock/caller.js';
import {
  judge,
  podFate,
  shortestSilence,
  type Evidence,
  type Pod,
  type Verdict,
} from '../liveness/verdict.js';
import type { Attempt, Holder } from '../lock/state.js';
import { canBeUnready, hasFailed, hasFinished, readinessOf, type Workload } from '../liveness/readiness.js';
import { FULL_ACCESS, type Access } from './access.js';
import { ignoring, METADATA_LIST, type Kube, type List } from '../kube/client.js';
import type { Lookup, Objects } from './objects.js';
import { byName, pathOf } from '../kube/paths.js';
import type { Records } from './records.js';

export interface LivenessCheck {
  verdict: Verdict;
  /** What the lock should remember, so that the next look can tell whether anything advanced. */
  progress?: Holder['progress'];
}

interface Sample {
  runningHooks: number;
  failedHook: boolean;
  unready: number;
  score: number;
  changed: number;
}

export function lastSignOf(holder: Holder, head: Revision): number {
  return Math.max(holder.seen, head.written, holder.progress?.at ?? 0);
}

/** Nobody vouches for an unknown holder's record, so outside its namespace it sees only what is Helm's own. */
function concerns(id: ReleaseId, { caller }: Holder, { ref, object }: Lookup<ObjectRef>): boolean {
  if (caller || !object || ref.namespace === id.namespace) return true;
  return isOwnedBy(object.metadata, id) || HOOK_ANNOTATION in (object.metadata.annotations ?? {});
}

/** Gathers the evidence for the verdict on a holder. */
export class LivenessChecker {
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
  async check(
    id: ReleaseId,
    holder: Holder,
    head: Revision,
    staleAfter: number,
    sample?: boolean,
  ): Promise<LivenessCheck> {
    const evidence: Evidence = { forced: head.unlock, runningHooks: 0, lastSign: lastSignOf(holder, head) };
    const pod = holder.caller?.pod;
    if (pod) evidence.pod = await this.pod(pod).then((found) => podFate(holder, found), ignoring(403));
    const podDied = evidence.pod !== undefined && evidence.pod !== 'alive';
    const deep = sample ?? Date.now() - evidence.lastSign >= shortestSilence(staleAfter);
    const rollsBack = holder.operation === 'rollback';
    if (head.unlock || !(deep || podDied || rollsBack))
      return { verdict: judge(evidence, staleAfter, Date.now()) };

    const contents = await this.#records.contents(id, head);
    // The record may have been written by another run than the one that the lock names.
    if (contents && attemptOf(head.status, contents.stamps) !== holder.attempt) evidence.pod = undefined;
    const seen = contents
      ? await this.#sample(id, holder, contents, deep)
      : { runningHooks: 0, failedHook: false, unready: 1, score: 0, changed: 0 };
    const now = Date.now();
    evidence.runningHooks = seen.runningHooks;
    evidence.rollbackHookFailed = rollsBack && seen.failedHook;
    if (!deep) return { verdict: judge(evidence, staleAfter, now) };

    // Only a new high counts, so that a crash loop does not pass for progress.
    const before = holder.progress ?? { score: seen.score, at: Math.min(now, seen.changed) };
    const advanced = seen.runningHooks > 0 || seen.score > before.score;
    const progress = advanced ? { score: Math.max(seen.score, before.score), at: now } : before;
    const lastSign = Math.max(evidence.lastSign, progress.at);
    return { verdict: judge({ ...evidence, unready: seen.unready, lastSign }, staleAfter, now), progress };
  }

  /** The controller that this pending record must be left to, if any. */
  async managingController(
    id: ReleaseId,
    { operation, caller }: Attempt,
    head: Revision,
  ): Promise<ManagingController | undefined> {
    const opened = operation === 'uninstall' ? undefined : await this.#records.open(id, head);
    if (!opened?.contents) return undefined;
    const controller = managingControllerOf(id.name, opened.labels, opened.contents, caller?.pod?.name);
    if (controller) return controller;
    // An older k3s leaves no label, and after an outage its pod is unknown. Its Job is still there.
    const call = { query: { fieldSelector: byName(k3sJobOf(id.name)) }, accept: METADATA_LIST };
    const jobs = await Promise.all(
      ['kube-system', id.namespace].map((namespace) =>
        this.#kube
          .call<List<KubeObject>>('GET', pathOf('batch/v1', 'jobs', namespace), call)
          .catch(ignoring(403)),
      ),
    );
    return jobs.some((list) => list?.items?.length) ? 'k3s' : undefined;
  }

  async #sample(id: ReleaseId, holder: Holder, contents: Contents, deep: boolean): Promise<Sample> {
    const access = this.#accessOf(holder);
    const read = async <T extends ObjectRef>(entries: T[]): Promise<(Lookup<T> & { hidden: boolean })[]> =>
      Promise.all(
        (await this.#objects.lookup(entries, contents.target, true)).map(async (lookup) => {
          const hidden =
            !!lookup.error || (!!lookup.resource && !(await access('get', lookup.resource, lookup.ref)));
          return {
            ...lookup,
            hidden,
            object: hidden || !concerns(id, holder, lookup) ? undefined : lookup.object,
          };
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
      // Creation times are cut to whole seconds.
      failedHook: hooks.some(
        (hook) => hasFailed(hook) && Date.parse(hook.metadata.creationTimestamp ?? '') + 1000 > holder.since,
      ),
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
