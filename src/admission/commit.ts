import { refuses } from '../findings/finding.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { judgeCreate } from '../validators/record-create.js';
import { judgeDelete } from '../validators/record-delete.js';
import { continues, judgeUpdate } from '../validators/record-update.js';
import type { RecordWrite, Ruling, Situation } from '../validators/record-write.js';
import type { Verdict } from '../liveness/verdict.js';
import { reconcile, type Holder, type Lock } from '../lock/state.js';

/** A lock as it was read. `version` is absent when no Lease exists. */
export interface StoredLock {
  lock: Lock;
  version?: { uid?: string; resourceVersion?: string };
}

export interface LockStore {
  cached(id: ReleaseId): StoredLock;
  read(id: ReleaseId): Promise<StoredLock>;
  /** Compare-and-swap. Gives nothing if the lock has changed since `from` was read. */
  swap(id: ReleaseId, from: StoredLock, to: Lock): Promise<StoredLock | undefined>;
}

export interface HeadSource {
  cachedHead(id: ReleaseId): Revision | undefined;
  /** The head by the API server. `hint` is a revision that is likely at or near it. */
  head(id: ReleaseId, hint?: number): Promise<Revision | undefined>;
}

export interface GatePorts {
  locks: LockStore;
  heads: HeadSource;
  verdict: (id: ReleaseId, holder: Holder, head: Revision) => Promise<Verdict>;
  now: () => number;
  pause: () => Promise<void>;
}

export interface GateOptions {
  dryRun: boolean;
  /** Whether a refusal will really be given. Otherwise the write goes ahead and is not remembered. */
  enforce: boolean;
}

export interface Passage extends Ruling {
  /** The dead holder that the write took the lock from, with its record. */
  dead?: { holder: Holder; head: Revision; verdict: Verdict };
}

const MAX_ROUNDS = 120;

function judge(write: RecordWrite, situation: Situation): Ruling {
  if (write.verb === 'create') return judgeCreate(write, situation);
  return write.verb === 'update' ? judgeUpdate(write, situation) : judgeDelete(write, situation);
}

function sameHead(a: Revision | undefined, b: Revision | undefined): boolean {
  return a?.uid === b?.uid && a?.status === b?.status;
}

/** Reads the head after the lock, so that a successful swap vouches for both. */
function headFor(
  write: RecordWrite,
  lock: Lock,
  { heads }: GatePorts,
): Promise<Revision | undefined> | Revision | undefined {
  const cached = heads.cachedHead(write.release);
  if (write.verb === 'update' && continues(write, lock) && (cached?.revision ?? 0) <= write.revision)
    return write.old;
  // Pruning old history is judged by the lock alone.
  if (write.verb === 'delete' && cached && cached.revision > write.revision && !lock.fences.length)
    return cached;
  return heads.head(write.release, write.verb === 'create' ? write.revision - 1 : write.revision);
}

/**
 * Takes the lock and then checks that the head is the one that the ruling assumed. Creating a Lease
 * proves nothing about the time before: a whole operation could have come and gone.
 */
async function take(
  write: RecordWrite,
  from: StoredLock,
  to: Lock,
  head: Revision | undefined,
  ports: GatePorts,
): Promise<boolean> {
  const taken = await ports.locks.swap(write.release, from, to);
  if (!taken) return false;
  if (sameHead(head, await ports.heads.head(write.release, head?.revision ?? write.revision - 1)))
    return true;
  await ports.locks.swap(write.release, taken, from.lock);
  return false;
}

/** Most operations meet a free release. The caches propose that, and `take` proves it. */
async function passUncontended(write: RecordWrite, ports: GatePorts): Promise<Ruling | undefined> {
  const stored = ports.locks.cached(write.release);
  const [head, now] = [ports.heads.cachedHead(write.release), ports.now()];
  const ruling = judge(write, { lock: reconcile(stored.lock, head, now), head, now });
  if (!ruling.acquired || !ruling.lock || ruling.lock.fences.length) return undefined;
  return (await take(write, stored, ruling.lock, head, ports)) ? ruling : undefined;
}

async function passOnce(
  write: RecordWrite,
  options: GateOptions,
  ports: GatePorts,
): Promise<Passage | undefined> {
  const stored = await ports.locks.read(write.release);
  // The clock is read first, so that a slow read of the head cannot use up a holder's grace.
  const now = ports.now();
  const head = await headFor(write, stored.lock, ports);
  const situation = { lock: reconcile(stored.lock, head, now), head, now };
  let passage: Passage = judge(write, situation);
  const { holder } = situation.lock;
  if (passage.needs === 'verdict' && holder && head) {
    const verdict = await ports.verdict(write.release, holder, head);
    passage = judge(write, { ...situation, now: ports.now(), verdict });
    if (passage.acquired && verdict.dead) passage.dead = { holder, head, verdict };
  }
  if (passage.needs) {
    await ports.pause();
    return undefined;
  }
  const overruled = passage.finding && refuses(passage.finding) && !options.enforce;
  if (!passage.lock || passage.lock === situation.lock || options.dryRun || overruled) return passage;
  const done = passage.acquired
    ? await take(write, stored, passage.lock, head, ports)
    : await ports.locks.swap(write.release, stored, passage.lock);
  return done ? passage : undefined;
}

/** Rules on a record write under the release's lock, and stores what follows from the ruling. */
export async function pass(write: RecordWrite, options: GateOptions, ports: GatePorts): Promise<Passage> {
  let passage = options.dryRun ? undefined : await passUncontended(write, ports);
  for (let round = 0; !passage && round < MAX_ROUNDS; round++)
    passage = await passOnce(write, options, ports);
  if (!passage) throw new Error("the release's lock kept changing");
  return passage;
}
