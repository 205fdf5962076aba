import * as v from 'valibot';
import { DRIVERS, type ReleaseId } from '../helm/record.js';
import { UserInfoSchema } from './caller.js';
import { holderOf, isActive, STATES, type Lock, type Run, type State } from './state.js';

// Format 1 sorts the runs into `holder`, `fences` and `refusals`. docs/architecture.md describes it.

const text = v.string();
const time = v.pipe(v.number(), v.finite());
const flag = v.optional(v.boolean());
const operation = v.picklist(['install', 'upgrade', 'rollback', 'uninstall']);
const pod = v.object({ namespace: text, name: text, uid: text });

const Entry = v.object({
  state: v.optional(v.picklist(STATES)),
  operation: v.optional(operation),
  revision: time,
  attempt: text,
  caller: v.optional(v.object({ id: text, user: UserInfoSchema, pod: v.optional(pod) })),
  since: v.optional(time, 0),
  seen: v.optional(time, 0),
  until: v.optional(time),
  from: v.optional(text),
  base: v.optional(time),
  released: v.optional(text),
  blocker: v.optional(v.object({ operation, revision: time, who: text, since: time })),
  protection: v.optional(
    v.object({
      label: v.optional(text),
      rule: v.optional(time),
      reason: v.optional(text),
      until: v.optional(time),
    }),
  ),
  bareObjects: v.optional(v.record(text, v.array(text))),
  refusedOnce: v.optional(v.array(text)),
  containers: v.optional(v.record(text, time)),
  progress: v.optional(v.object({ score: time, at: time, inHook: flag })),
  earlierInstallStart: v.optional(time),
  hookFailed: flag,
  adopting: flag,
  listsLeases: flag,
  byNelm: flag,
  shared: flag,
  ended: flag,
  superseded: flag,
  stopped: flag,
  of: v.optional(v.picklist(['uninstall', 'cleanup'])),
  callerId: v.optional(text),
});
type Entry = v.InferOutput<typeof Entry>;

/** The records are the truth, so an entry that was damaged by hand is dropped and the rest is kept. */
const entry = v.fallback(v.optional(Entry), undefined);
const entries = v.fallback(v.array(entry), []);
const Stored = v.pipe(
  text,
  v.parseJson(),
  v.object({
    release: v.object({ driver: v.picklist(DRIVERS), namespace: text, name: text }),
    target: v.fallback(v.optional(text), undefined),
    unmarked: v.fallback(v.optional(v.record(text, v.array(text))), undefined),
    unlock: v.fallback(v.optional(v.object({ record: text, by: text, at: time })), undefined),
    holder: entry,
    fences: entries,
    refusals: entries,
  }),
);

/** The flags decide, and `state` only refines them, because a replica of 0.1.0 changes the flags alone. */
const STATE_OF: Record<'holder' | 'fences' | 'refusals', (entry: Entry) => State> = {
  holder: ({ ended, state }) => (ended ? 'cleaning' : state === 'starting' ? state : 'holding'),
  fences: ({ superseded, state }) =>
    superseded ? 'fenced' : state === 'starting' || state === 'cleaning' ? state : 'suspended',
  refusals: ({ of, stopped }) => (of === 'cleanup' ? 'failing' : stopped ? 'stopped' : 'refused'),
};

function toRun(stored: Entry, state: State): Run {
  const { ended: _ended, superseded: _superseded, stopped: _stopped, of, callerId, ...run } = stored;
  const caller = run.caller ?? (callerId ? { id: callerId, user: { username: '' } } : undefined);
  return { ...run, state, caller, operation: run.operation ?? (of === 'uninstall' ? of : 'upgrade') };
}

/** Gives nothing for text that does not name a release. */
export function decodeLock(json: string | undefined): { id: ReleaseId; lock: Lock } | undefined {
  const { success, output } = v.safeParse(Stored, json);
  if (!success) return undefined;
  const lists = { ...output, holder: [output.holder] };
  const runs = (['holder', 'fences', 'refusals'] as const).flatMap((list) =>
    lists[list].flatMap((stored) => (stored ? toRun(stored, STATE_OF[list](stored)) : [])),
  );
  const { release, target, unmarked, unlock } = output;
  return { id: release, lock: { target, unmarked, unlock, runs } };
}

export function encodeLock(release: ReleaseId, lock: Lock): string {
  const holder = holderOf(lock);
  const others = lock.runs.filter((run) => run !== holder);
  const isFence = (run: Run): boolean => isActive(run) || run.state === 'fenced';
  const fences = others.filter(isFence).map((run) => ({
    ...run,
    superseded: run.state === 'fenced' || undefined,
    shared: run.shared || run.caller?.id === holder?.caller?.id || undefined,
  }));
  const refusals = others
    .filter((run) => !isFence(run))
    .map((run) => ({
      ...run,
      of: run.state === 'failing' ? 'cleanup' : 'uninstall',
      callerId: run.caller?.id,
      stopped: run.state === 'stopped' || undefined,
    }));
  const { target, unmarked, unlock } = lock;
  return JSON.stringify({ release, target, unmarked, unlock, holder, fences, refusals });
}
