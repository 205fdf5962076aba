import { refuses, type Finding } from '../../../src/findings/finding.js';
import { attemptOf } from '../../../src/helm/payload.js';
import { operationOf, type Revision } from '../../../src/helm/record.js';
import { lastSignOf } from '../../../src/cluster/liveness-checker.js';
import { pass, type GatePorts, type StoredLock } from '../../../src/admission/commit.js';
import { judge, type Verdict } from '../../../src/liveness/verdict.js';
import { fenceOn, phaseOf, reconcile, releaseOf, STORE_GRACE } from '../../../src/lock/state.js';
import type { Attempt, Holder, Lock } from '../../../src/lock/state.js';
import { recover } from '../../../src/lock/recover.js';
import { noteStopped } from '../../../src/lock/refusal.js';
import { actingOn, judgeRemoval } from '../../../src/validators/object-removal.js';
import type { RecordWrite } from '../../../src/validators/record-write.js';
import type { Clock } from './clock.js';
import type { Referee } from './referee.js';
import { RELEASE, type Snapshot, type Store } from './store.js';

export const STALE_AFTER = 10_000;

export class ReplicaCrash extends Error {}

export interface World {
  clock: Clock;
  store: Store;
  referee: Referee;
  /** The chance that a replica dies at one call, and that an admitted write is never stored. */
  faults: { crash: number; loss: number };
}

const OBJECT = {
  ref: { apiVersion: 'v1', kind: 'Service', namespace: RELEASE.namespace, name: 'web' },
  metadata: {
    annotations: {
      'meta.helm.sh/release-name': RELEASE.name,
      'meta.helm.sh/release-namespace': RELEASE.namespace,
    },
  },
};

/** The real gate and rules on in-memory ports, wired as src/reviews and src/controllers wire them. */
export class Replica {
  readonly #world: World;
  readonly #lag: { leases: number; records: number };
  readonly #ports: GatePorts;
  #releasedSeen?: { uid: string; at: number };

  constructor(world: World, lag: { leases: number; records: number }) {
    const { clock, store } = world;
    this.#world = world;
    this.#lag = lag;
    this.#ports = {
      locks: {
        cached: () => this.#cache('leases').lease,
        read: () => this.#call(() => store.lease),
        swap: (_id, from, to) => this.#call(() => this.#swap(from, to)),
      },
      heads: {
        cachedHead: () => this.#cache('records').records.at(-1),
        head: () => this.#call(() => store.head),
      },
      verdict: (_id, holder, head) => this.#call(() => this.#verdict(holder, head)),
      now: () => clock.now,
      pause: () => clock.sleep(25 + clock.upTo(25)),
    };
  }

  /** Gives the finding that refuses the write, if one does. */
  async reviewRecord(write: RecordWrite): Promise<Finding | undefined> {
    const routine =
      write.verb === 'update' && write.status === 'superseded' && !operationOf(write.old.status);
    if (routine && !this.#cache('leases').lease.lock.fences.length) return undefined;
    const { finding, dead } = await pass(write, { dryRun: false, enforce: true }, this.#ports);
    if (finding && refuses(finding)) return finding;
    if (dead && write.verb === 'create') await this.#setStatus(dead.head, 'failed');
    return undefined;
  }

  async reviewObjectWrite(callerId: string): Promise<boolean> {
    const { clock } = this.#world;
    const cached = this.#cache('leases').lease;
    if (fenceOn(cached.lock, callerId, clock.now))
      return !fenceOn((await this.#ports.locks.read(RELEASE)).lock, callerId, clock.now);
    this.#beat(cached, callerId, STALE_AFTER / 4);
    return true;
  }

  /** The delete of an object that every revision lists. */
  async reviewObjectDelete(callerId: string): Promise<boolean> {
    const { clock } = this.#world;
    const { locks, heads } = this.#ports;
    const stored = await locks.read(RELEASE);
    this.#beat(stored, callerId, STORE_GRACE / 3);
    const now = clock.now;
    const lock = reconcile(stored.lock, await heads.head(RELEASE), now);
    const acting = actingOn(lock, callerId, now);
    const involvement = { id: RELEASE, release: RELEASE, listed: true, wanted: true, deployedWith: true };
    const ruling = judgeRemoval(OBJECT, { ...involvement, lock, acting }, callerId, now);
    if (!ruling || ruling === 'owner') return true;
    const noted = noteStopped(stored.lock, callerId, clock.now);
    if (noted !== stored.lock) await locks.swap(RELEASE, stored, noted);
    return false;
  }

  /** One look of the recovery controller. */
  async look(): Promise<void> {
    const { clock, referee } = this.#world;
    const { locks, heads } = this.#ports;
    const [cached, cachedHead] = [locks.cached(RELEASE), heads.cachedHead(RELEASE)];
    const idle = !operationOf(cachedHead?.status);
    if (idle) this.#releasedSeen = undefined;
    if (idle && !cached.version) return;
    const running = cached.lock.holder && phaseOf(cached.lock.holder, cachedHead, clock.now) === 'open';
    const stored = running || idle ? cached : await locks.read(RELEASE);
    const now = clock.now;
    const head = running ? cachedHead : await heads.head(RELEASE);
    const lock = reconcile(stored.lock, head, now);
    if (!head || !operationOf(head.status)) {
      await this.#aftercare(stored.lock.holder, head);
      if (JSON.stringify(lock) !== JSON.stringify(stored.lock)) await locks.swap(RELEASE, stored, lock);
      return;
    }
    if (!lock.holder && releaseOf(lock, head)) {
      if (this.#releasedSeen?.uid !== head.uid) this.#releasedSeen = { uid: head.uid, at: now };
      if (now - this.#releasedSeen.at >= STORE_GRACE) await this.#setStatus(head, 'failed');
      return;
    }
    this.#releasedSeen = undefined;
    if (!lock.holder || phaseOf(lock.holder, head, now) !== 'open') return;
    const verdict = await this.#ports.verdict(RELEASE, lock.holder, head);
    if (!verdict.dead) return;
    referee.seen.add(`recovery: ${verdict.cause}`);
    await recover(RELEASE, { stored, lock, head, verdict, now: clock.now }, locks, () =>
      this.#setStatus(head, 'failed'),
    );
  }

  async #aftercare(holder: Holder | undefined, head: Revision | undefined): Promise<void> {
    if (!holder?.caller || head?.revision !== holder.revision || head.status !== 'deployed') return;
    if (holder.operation !== 'upgrade' || holder.from) return;
    for (const { revision, status } of this.#cache('records').records) {
      if (status !== 'deployed' || revision >= head.revision) continue;
      const older = await this.#call(() => this.#world.store.get(revision));
      if (older?.status === 'deployed') await this.#setStatus(older, 'superseded');
    }
  }

  #swap(from: StoredLock, to: Lock): StoredLock | undefined {
    const swapped = this.#world.store.swap(from, to);
    const brief = ({ operation, revision, caller }: Attempt): string =>
      `${operation} v${revision} by ${caller?.pod?.name ?? caller?.user.username}`;
    const fences = to.fences.map((fence) => brief(fence) + (fence.superseded ? ' (superseded)' : ''));
    if (swapped)
      this.#world.referee.log(`  lock: ${to.holder ? brief(to.holder) : 'free'} [${fences.join(', ')}]`);
    return swapped;
  }

  #verdict(holder: Holder, head: Revision): Verdict {
    const { clock, store, referee } = this.#world;
    const record = store.get(head.revision);
    const sameRun = !record || attemptOf(head.status, record.stamps) === holder.attempt;
    const owner = holder.caller?.pod && referee.processes.find((p) => p.caller.id === holder.caller?.id);
    const pod = owner && sameRun ? (owner.exited ? 'finished' : 'alive') : undefined;
    const evidence = { pod, runningHooks: 0, unready: 0, lastSign: lastSignOf(holder, head) } as const;
    const verdict = judge(evidence, STALE_AFTER, clock.now);
    if (verdict.dead) referee.takenForDead();
    return verdict;
  }

  #setStatus(judged: Revision, status: string): Promise<boolean> {
    const { store, referee } = this.#world;
    return this.#call(() => {
      const record = store.get(judged.revision);
      if (record?.resourceVersion !== judged.resourceVersion) return false;
      store.put({ ...record, status });
      referee.log(`guard made v${record.revision} ${status}`);
      if (status === 'failed')
        referee.acts(
          { name: 'guard', caller: { id: '', user: { username: '' } } },
          'failed a record',
          false,
          record.revision,
        );
      return true;
    });
  }

  #beat(stored: StoredLock, callerId: string, every: number): void {
    const { clock } = this.#world;
    const { holder } = stored.lock;
    if (holder?.caller?.id !== callerId || holder.ended || clock.now - holder.seen < every) return;
    const beaten = { ...stored.lock, holder: { ...holder, seen: clock.now } };
    clock.spawn(() => survive(this.#ports.locks.swap(RELEASE, stored, beaten)));
  }

  #cache(kind: 'leases' | 'records'): Snapshot {
    return this.#world.store.asOf(this.#world.clock.now - this.#lag[kind]);
  }

  /** A call to the API server. Others run, and this replica may die, both before and after it takes effect. */
  async #call<T>(effect: () => T): Promise<T> {
    const { clock, faults } = this.#world;
    await clock.hop();
    if (clock.chance(faults.crash)) throw new ReplicaCrash();
    const result = effect();
    await clock.hop();
    if (clock.chance(faults.crash)) throw new ReplicaCrash();
    return result;
  }
}

export async function survive(work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof ReplicaCrash)) throw error;
  }
}
