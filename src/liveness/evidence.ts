import type { Hook } from '../helm/contents.js';
import {
  createdBy,
  groupKind,
  lastWritten,
  managesAnnotation,
  type Metadata,
  type ObjectRef,
} from '../helm/object.js';
import { RELEASE_NAME } from '../helm/ownership.js';
import type { Run } from '../lock/state.js';
import { TIMESTAMP_STEP } from '../lock/timers.js';
import { hasFailed, hasFinished, readinessOf, type Readiness, type Workload } from './readiness.js';

/** One entry of a manifest as it is in the cluster. `hidden` means that it could not be read. */
export interface Observed<T extends ObjectRef = ObjectRef> {
  entry: T;
  /** The entry with its namespace and, for a generated name, its name filled in. */
  ref: ObjectRef;
  object?: Workload;
  hidden?: boolean;
}

export interface RunningHook {
  ref: ObjectRef;
  since: number;
}

/** What an operation's hooks and objects show at one moment. */
export interface Sample {
  /** The oldest first. */
  runningHooks: RunningHook[];
  /** Its own hooks that have failed, and that Helm does not outlive. */
  fatalHooks: Hook[];
  /** What Helm could be waiting for. */
  unready: ObjectRef[];
  score: number;
  /** When Helm last changed one of the objects, or Kubernetes gave a rollout up. */
  applied: number;
  /** When a status last changed. */
  changed: number;
}

export function runsToEnd(hook: ObjectRef): boolean {
  return groupKind(hook) === 'Job.batch' || groupKind(hook) === 'Pod';
}

/** A hook of the same name may be left from an earlier revision. Helm notes in the record when it starts one. */
function isOwn({ entry, object }: Omit<Observed<Hook>, 'ref'>, { since }: Run): boolean {
  if (!object) return false;
  const created = createdBy(object.metadata);
  return created >= since && (entry.started || created - TIMESTAMP_STEP >= since);
}

/** When a rollback's hook or a pre-delete hook fails, Helm exits and leaves its record open. */
export function hasEndedRun(hook: Omit<Observed<Hook>, 'ref'>, run: Run): boolean {
  const { entry, object } = hook;
  const fatal =
    run.operation === 'uninstall' ? !entry.events.includes('post-delete') : run.operation === 'rollback';
  return fatal && entry.started && runsToEnd(entry) && isOwn(hook, run) && !!object && hasFailed(object);
}

/** Helm's field manager is the one that set the ownership annotation. Programs that embed Helm have their own. */
function lastApplied({ managedFields = [] }: Metadata): number {
  const helm = managedFields.find((entry) => managesAnnotation(entry, RELEASE_NAME));
  return lastWritten({ managedFields: managedFields.filter(({ manager }) => manager === helm?.manager) });
}

export function sampleOf(run: Run, hooks: Observed<Hook>[], objects: Observed[]): Sample {
  const own = hooks.filter((hook) => runsToEnd(hook.entry) && isOwn(hook, run));
  const running = own.filter(({ object }) => object && !hasFinished(object));
  // Helm waits for a hook's previous run to be deleted, or to end if the hook's policy keeps it.
  const awaited = hooks.filter(
    ({ entry, object, hidden }) =>
      hidden || object?.metadata.deletionTimestamp || (object && runsToEnd(entry) && !hasFinished(object)),
  );
  const states = objects.map(({ entry, object, hidden }): Readiness => {
    if (hidden) return { ready: false, score: 0 };
    if (run.operation === 'uninstall')
      return { ready: !object?.metadata.deletionTimestamp, score: Number(!object) };
    // Helm does not wait for an object that it has yet to create.
    return object ? readinessOf(entry, object) : { ready: true, score: 0 };
  });
  const latest = (observed: Observed[], timeOf: (metadata: Metadata) => number): number =>
    observed.reduce(
      (time, { object }) => Math.max(time, object ? timeOf(object.metadata) + TIMESTAMP_STEP : 0),
      0,
    );
  return {
    runningHooks: running
      .map(({ ref, object }) => ({ ref, since: Date.parse(object?.metadata.creationTimestamp ?? '') }))
      .toSorted((a, b) => a.since - b.since),
    fatalHooks: own.filter((hook) => hasEndedRun(hook, run)).map(({ entry }) => entry),
    unready: [...awaited, ...objects.filter((_, index) => !states[index]?.ready)].map(({ ref }) => ref),
    score: states.reduce((sum, { score }) => sum + score, own.length - running.length),
    applied: states.reduce((time, { givenUp = 0 }) => Math.max(time, givenUp), latest(objects, lastApplied)),
    changed: latest([...own, ...objects], (metadata) => lastWritten(metadata, 'status')),
  };
}

/**
 * The furthest that an operation has come, and when. Only a new high counts, so that a crash loop does not pass
 * for progress. A high from before Helm's last change describes the old workloads, so counting starts again.
 */
export function progressOf(
  before: Run['progress'],
  sample: Sample,
  now: number,
): NonNullable<Run['progress']> {
  const { score, applied, changed, runningHooks } = sample;
  const restarts = !before || before.at <= applied;
  const from = restarts ? { score, at: Math.min(now, Math.max(applied, changed)) } : before;
  const inHook = runningHooks.length > 0 || undefined;
  return { score: Math.max(score, from.score), at: inHook || score > from.score ? now : from.at, inHook };
}
