import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.js';
import type { StoredLock } from '../cluster/leases.js';
import { situationOf } from '../cluster/situation.js';
import { operationOf, releaseKey, type Revision } from '../helm/record.js';
import type { Decision, Situation } from '../lock/decision.js';
import type { RecordWrite } from '../lock/events.js';
import { holderOf, type Lock, type Run, type Verdict } from '../lock/state.js';
import { RACE_POLL } from '../lock/timers.js';
import { decide } from '../lock/transitions.js';
import type { Policy } from '../policy/policy.js';
import { prunesHistory, soleUninstall } from './shortcuts.js';

export interface Commit extends Pick<Cluster, 'leases' | 'records' | 'liveness'> {
  write: RecordWrite;
  policy: Policy;
  dryRun: boolean;
  /** Fires when the review has been answered without us. Nothing is stored after that. */
  signal: AbortSignal;
}

export interface Committed {
  decision: Extract<Decision, { outcome: 'allow' | 'acquire' | 'refuse' }>;
  /** The lock that the decision started from, if it was read from the API server. */
  before?: Lock;
  /** The dead holder that the write took the lock from, with its record. */
  dead?: { holder: Run; head: Revision; verdict: Verdict };
}

/** Reads the head after the lock, so that a successful swap vouches for both. */
async function headFor(lock: Lock, { write, records }: Commit): Promise<Revision | undefined> {
  const cached = records.cachedHead(write.release);
  const newer = (cached?.revision ?? 0) > write.revision;
  const holder = holderOf(lock);
  const byHolder = holder?.caller?.id === write.caller.id && holder.revision === write.revision;
  // When the holder writes its own open record, the review itself shows the head.
  if (write.verb === 'update' && byHolder && !newer && holder.operation === operationOf(write.old.status))
    return write.old;
  return records.head(write.release, write.verb === 'create' ? write.revision - 1 : write.revision);
}

/**
 * Takes the lock and then checks that the head is the one that the decision assumed. Creating a Lease
 * proves nothing about the time before: a whole operation could have come and gone.
 */
async function swapAndCheckHead(
  from: StoredLock,
  to: Lock,
  head: Revision | undefined,
  commit: Commit,
): Promise<boolean> {
  const { write, leases, records, signal } = commit;
  signal.throwIfAborted();
  const taken = await leases.swap(from, to);
  if (!taken) return false;
  const found = await records.head(write.release, head?.revision ?? write.revision - 1);
  if (found?.uid === head?.uid && found?.status === head?.status) return true;
  await leases.swap(taken, from.lock);
  return false;
}

/** Most operations meet a free release. The caches propose that, and `swapAndCheckHead` proves it. */
async function commitUncontended(commit: Commit): Promise<Committed | undefined> {
  const { write, leases, records } = commit;
  const [stored, head] = [leases.cached(write.release), records.cachedHead(write.release)];
  const decision = decide(write, await situationOf(records, stored, head, Date.now()));
  if (decision.outcome !== 'acquire' || decision.lock.runs.length > 1) return undefined;
  return (await swapAndCheckHead(stored, decision.lock, head, commit)) ? { decision } : undefined;
}

/** Stores the lock that a decision leads to. Gives false if the decision must be made again. */
async function store(
  from: StoredLock,
  { lock, history }: Situation,
  decision: Committed['decision'],
  commit: Commit,
): Promise<boolean> {
  // Outside `enforce` a refused write goes ahead, so its refusal must not be remembered.
  const overruled = decision.outcome === 'refuse' && commit.policy.mode !== 'enforce';
  if (!decision.lock || decision.lock === lock || commit.dryRun || overruled) return true;
  if (decision.outcome === 'acquire') return swapAndCheckHead(from, decision.lock, history.head, commit);
  commit.signal.throwIfAborted();
  return Boolean(await commit.leases.swap(from, decision.lock));
}

async function tryCommit(commit: Commit): Promise<Committed | undefined> {
  const { write, policy, leases, records, liveness } = commit;
  const stored = await leases.read(write.release);
  if (prunesHistory(write, stored.lock, records.cachedHead(write.release)))
    return { decision: { outcome: 'allow' } };
  const now = Date.now();
  const head = await headFor(stored.lock, commit);
  const situation = await situationOf(records, stored, head, now);
  let decision = decide(write, situation);
  let dead: Committed['dead'];
  if (decision.outcome === 'needs-verdict' && head) {
    const { holder } = decision;
    const { verdict } = await liveness.check(write.release, holder, head, policy.staleAfter, {
      unlockedBy: situation.lock.unlock?.by,
    });
    decision = decide(write, { ...situation, now: Date.now(), verdict });
    if (decision.outcome === 'acquire' && decision.dead) dead = { holder, head, verdict };
  }
  if (decision.outcome === 'wait' || decision.outcome === 'needs-verdict')
    return sleep(RACE_POLL * (1 + Math.random()), undefined);
  return (await store(stored, situation, decision, commit))
    ? { decision, before: situation.lock, dead }
    : undefined;
}

function isPurgeOfHolder({ write, leases }: Commit): boolean {
  if (write.verb !== 'delete' || write.byHand) return false;
  const stored = leases.justConfirmed().find(({ id }) => releaseKey(id) === releaseKey(write.release));
  return write.revision <= ((stored && soleUninstall(stored.lock, write.caller.id))?.revision ?? 0);
}

/** Decides a record write under the release's lock, and stores the lock that follows from the decision. */
export async function commitWrite(commit: Commit): Promise<Committed> {
  if (isPurgeOfHolder(commit)) return { decision: { outcome: 'allow' } };
  let committed = commit.dryRun ? undefined : await commitUncontended(commit);
  while (!committed) {
    commit.signal.throwIfAborted();
    committed = await tryCommit(commit);
  }
  return committed;
}
