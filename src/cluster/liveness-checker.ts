import { HOOK_ANNOTATION, hookRunsIn, type Contents, type Hook } from '../helm/contents.js';
import { k3sJobOf, managingControllerOf, type ManagingController } from '../helm/managing-controller.js';
import type { KubeObject, ObjectRef } from '../helm/object.js';
import { isOwnedBy } from '../helm/ownership.js';
import { attemptOf } from '../helm/payload.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { ignoring, METADATA_LIST, type Kube, type List } from '../kube/client.js';
import { byName, pathOf } from '../kube/paths.js';
import { progressOf, runsToEnd, sampleOf, type Observed, type Sample } from '../liveness/evidence.js';
import { podFate, type Pod } from '../liveness/pod.js';
import { canBeUnready } from '../liveness/readiness.js';
import { judge, lastSignOf, shortestSilence, type Evidence } from '../liveness/verdict.js';
import { isServiceAccount, type PodRef } from '../lock/caller.js';
import type { Run, Verdict } from '../lock/state.js';
import { TIMESTAMP_STEP } from '../lock/timers.js';
import type { Access } from './access.js';
import type { Lookup, Objects } from './objects.js';
import type { Records } from './records.js';

export interface LivenessCheck {
  verdict: Verdict;
  evidence: Evidence;
  /** The objects and hooks that Helm could be waiting for, if they were read. */
  waitingFor: ObjectRef[];
  /** What the lock should remember, so that the next look can tell whether anything advanced. */
  progress?: Run['progress'];
}

const NOTHING_SEEN: Sample = {
  runningHooks: [],
  fatalHooks: [],
  unready: [],
  score: 0,
  applied: 0,
  changed: 0,
};

function firstEvidence(holder: Run, head: Revision, unlockedBy: string | undefined): Evidence {
  return {
    forced: head.unlock ? { by: unlockedBy } : undefined,
    heartbeat: head.sendsHeartbeat ? Math.max(head.written + TIMESTAMP_STEP, holder.seen) : undefined,
    lastSign: lastSignOf(holder, head),
  };
}

/** Whether a hook could change the verdict that the record and the pod give. */
function hooksMatter({ operation, progress, byNelm }: Run, verdict: Verdict): boolean {
  return (
    verdict.dead ||
    progress?.inHook === true ||
    byNelm === true ||
    operation === 'rollback' ||
    operation === 'uninstall'
  );
}

/** Nobody vouches for an unknown holder's record, so outside its namespace it sees only what is Helm's own. */
function mayObserve(id: ReleaseId, { caller }: Run, { ref, object }: Lookup<ObjectRef>): boolean {
  if (caller || !object || ref.namespace === id.namespace) return true;
  return isOwnedBy(object.metadata, id) || HOOK_ANNOTATION in (object.metadata.annotations ?? {});
}

/** Gathers the evidence for the verdict on a holder. */
export class LivenessChecker {
  readonly #kube: Kube;
  readonly #records: Records;
  readonly #objects: Objects;
  readonly #accessOf: (holder: Run) => Access;

  /** `accessOf` keeps a hand-made record from learning about objects that its author cannot read. */
  constructor(kube: Kube, records: Records, objects: Objects, accessOf: (holder: Run) => Access) {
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
    holder: Run,
    head: Revision,
    staleAfter: number,
    { sample, unlockedBy }: { sample?: boolean; unlockedBy?: string } = {},
  ): Promise<LivenessCheck> {
    const evidence = firstEvidence(holder, head, unlockedBy);
    const judged = (): LivenessCheck => ({
      verdict: judge(evidence, staleAfter, Date.now()),
      evidence,
      waitingFor: [],
    });
    if (head.unlock) return judged();
    const pod = holder.caller?.pod;
    if (pod) evidence.pod = await this.pod(pod).then((found) => podFate(holder, found), ignoring(403));
    const deep = sample ?? Date.now() - evidence.lastSign >= shortestSilence(staleAfter);
    if (!deep && !hooksMatter(holder, judged().verdict)) return judged();

    const contents = await this.#records.contents(id, head);
    // The record may have been written by another run than the one that the lock names.
    if (contents && attemptOf(head.status, contents.stamps) !== holder.attempt) evidence.pod = undefined;
    const seen = contents ? await this.#sample(id, holder, contents, deep) : NOTHING_SEEN;
    evidence.hook = seen.runningHooks[0];
    evidence.hookFailed = holder.hookFailed ?? (await this.#anyUnshared(id, seen.fatalHooks, contents));
    if (!deep) return judged();
    const progress = progressOf(holder.progress, seen, Date.now());
    evidence.lastSign = Math.max(evidence.lastSign, progress.at);
    // Helm could be waiting for anything that the unreadable part of a record lists.
    evidence.unready = seen.unready.length + Number(!contents || Boolean(contents.incomplete));
    return { ...judged(), waitingFor: seen.unready, progress };
  }

  /** The controller that this pending record must be left to, if any. */
  async managingController(
    id: ReleaseId,
    { operation, caller }: Run,
    head: Revision,
  ): Promise<ManagingController | undefined> {
    const opened = operation === 'uninstall' ? undefined : await this.#records.open(id, head);
    if (!opened) return undefined;
    const controller = managingControllerOf(id.name, opened.labels, opened.contents, caller?.pod?.name);
    if (controller) return controller;
    // An older k3s leaves no label, and its pod is unknown after an outage or with a legacy token. Its Job is
    // still there. A person, or a pod of another name, only has a release of the same name.
    if (caller && (caller.pod || !isServiceAccount(caller.user))) return undefined;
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

  /** A hook that another release has too may have been run by that release, so its failure proves nothing. */
  async #anyUnshared(id: ReleaseId, hooks: Hook[], contents: Contents | undefined): Promise<boolean> {
    for (const hook of hooks) {
      const ref = { ...hook, namespace: hook.namespace ?? contents?.target };
      if (!(await this.#records.sameHookElsewhere(id, ref, hook.generateName)).length) return true;
    }
    return false;
  }

  async #sample(id: ReleaseId, holder: Run, contents: Contents, deep: boolean): Promise<Sample> {
    const access = this.#accessOf(holder);
    const read = async <T extends ObjectRef>(
      entries: T[],
      whole = true,
    ): Promise<(Lookup<T> & Observed<T>)[]> =>
      Promise.all(
        (await this.#objects.lookup(entries, contents.target, { whole })).map(async (lookup) => {
          const { error, resource, ref } = lookup;
          const hidden = !!error || (!!resource && !(await access('get', resource, ref)));
          return {
            ...lookup,
            hidden,
            object: hidden || !mayObserve(id, holder, lookup) ? undefined : lookup.object,
          };
        }),
      );
    const listed = deep ? contents.objects : [];
    const awaitable = (entry: ObjectRef): boolean => holder.operation === 'uninstall' || canBeUnready(entry);
    const [hooks, objects, others] = await Promise.all([
      read(contents.hooks.filter((hook) => hookRunsIn(hook, holder.operation) && (deep || runsToEnd(hook)))),
      read(listed.filter(awaitable)),
      // Helm's writes are not reviewed, so only the objects' timestamps show that it is still applying them.
      read(
        listed.filter((entry) => !awaitable(entry)),
        false,
      ),
    ]);
    // A hook that could not be read just now may be running, so there is no verdict until it can.
    const unread = hooks.find(({ entry, error }) => runsToEnd(entry) && error && error.status !== 403);
    if (unread?.error) throw unread.error;
    const runs = await Promise.all(hooks.map((hook) => this.#runsOf(hook)));
    return sampleOf(holder, runs.flat(), [...objects, ...others.filter(({ hidden }) => !hidden)]);
  }

  /** A hook with a generated name has any number of objects. */
  async #runsOf(hook: Lookup<Hook> & Observed<Hook>): Promise<Observed<Hook>[]> {
    const { entry, ref, resource, hidden } = hook;
    if (entry.name || !resource || hidden || !runsToEnd(entry)) return [hook];
    const runs: Observed<Hook>[] = [];
    for await (const live of this.#objects.list(resource, ref.namespace, undefined, true)) {
      if (live.object.metadata.generateName === entry.generateName) runs.push({ ...live, entry });
    }
    return runs;
  }
}
