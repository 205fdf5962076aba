import type { Cluster } from '../cluster/cluster.js';
import type { StoredLock } from '../cluster/leases.js';
import { situationOf } from '../cluster/situation.js';
import type { Audit, OperationLog } from '../findings/finding.js';
import { UnreadableRecord } from '../helm/payload.js';
import { operationOf, releaseKey, type ReleaseId, type Revision } from '../helm/record.js';
import { ignoring } from '../kube/client.js';
import { failureDescription, forcedBy, lastSignOf, whyLeft } from '../liveness/verdict.js';
import { encodeLock } from '../lock/codec.js';
import { isOpenAt, runThatUnlocked, suspend, unknownHolder } from '../lock/reconcile.js';
import {
  blockerOf,
  change,
  holderOf,
  isEmpty,
  isHolder,
  NO_LOCK,
  type Lock,
  type Run,
  type Verdict,
} from '../lock/state.js';
import {
  BRIEF_OPERATION,
  HEARTBEAT_RECHECK,
  POD_POLL,
  RACE_WAIT,
  sampleInterval,
  SETTLE_DELAY,
  STORE_LIMIT,
  STUCK_RECHECK,
} from '../lock/timers.js';
import type { Policy } from '../policy/policy.js';
import { findOverdue } from '../validators/overdue.js';
import { OpenHeads, type OpenHead } from './open-heads.js';
import { cleanUpAfterDeploy, withoutDeployed } from './post-deploy.js';
import { WorkQueue } from './work-queue.js';

const UNLOCKED: Verdict = { dead: true, cause: 'stale', reason: 'its lock was released' };

export interface RecoveryReporters {
  audit: Audit;
  logOperation: OperationLog;
  recovered: (verdict: Verdict) => void;
}

interface View {
  stored: StoredLock;
  lock: Lock;
  policy: Policy;
}

/** Follows every open operation to its end: tidies up after finished ones and fails dead ones. */
export class Recovery {
  readonly open: OpenHeads;
  readonly #cluster: Cluster;
  readonly #reporters: RecoveryReporters;
  readonly #queue: WorkQueue<ReleaseId>;

  constructor(
    cluster: Cluster,
    reporters: RecoveryReporters,
    onError: (error: unknown, id: ReleaseId) => void,
  ) {
    this.#cluster = cluster;
    this.#reporters = reporters;
    this.open = new OpenHeads(reporters.audit, cluster.policies);
    this.#queue = new WorkQueue(8, (id) => this.#look(id), onError);
  }

  /** A release's records or lock have changed. One at rest costs nothing more. */
  enqueue(id: ReleaseId): void {
    const head = this.#cluster.records.cachedHead(id);
    const active = operationOf(head?.status) ?? this.#cluster.leases.cached(id).version ?? this.open.get(id);
    if (head?.unlock) this.#queue.add(releaseKey(id), id);
    else if (active) this.#queue.add(releaseKey(id), id, SETTLE_DELAY * (1 + Math.random()));
  }

  enqueueAll(namespace?: string): void {
    const { records, leases } = this.#cluster;
    for (const { id } of [...records.index.all(), ...leases.store.values()]) {
      if (id.namespace === (namespace ?? id.namespace)) this.enqueue(id);
    }
  }

  stop(): void {
    this.#queue.stop();
  }

  /** Fails a dead holder's record, unless it has changed or must be left. */
  async markFailed(id: ReleaseId, holder: Run, head: Revision, verdict: Verdict): Promise<boolean> {
    const { liveness, records, policies } = this.#cluster;
    const controller = await liveness.managingController(id, holder, head);
    const facts = { release: id, blocker: blockerOf(holder), reason: verdict.reason };
    const leave = (why: string): false => {
      this.open.reportStuck(id, head, { code: 'ReleaseStuck', ...facts, controller, why });
      return false;
    };
    const why = controller
      ? `to ${controller}, which manages it`
      : this.#whyLeave(policies.cached(id.namespace), verdict);
    if (why) return leave(why);
    try {
      if (!(await records.setStatus(id, head, 'failed', failureDescription(holder, verdict.reason))))
        return false;
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      return leave(`because ${error.message}`);
    }
    this.open.report(id, head, { code: 'ReleaseRecovered', ...facts });
    this.#reporters.recovered(verdict);
    const { operation, revision, attempt, caller } = holder;
    const { chart, chartVersion } = (await records.summary(id, head).catch(() => undefined)) ?? {};
    const entry = { release: id, operation, revision, attempt, caller, chart, chartVersion };
    this.#reporters.logOperation({
      ...entry,
      outcome: verdict.cause === 'forced' ? 'unlocked' : 'recovered',
    });
    return true;
  }

  #whyLeave(policy: Policy, { cause }: Verdict): string | undefined {
    return whyLeft(policy, this.#cluster.policies.settings, cause === 'forced');
  }

  /** While the caches show a running operation, they are enough, because whatever follows is conditional. */
  #isRunning({ id, lock }: StoredLock, head: Revision | undefined): boolean {
    // The cache may not yet show who asked for an unlock, and a cache that lags looks like a lost heartbeat.
    if (head?.unlock || this.open.get(id)?.suspected) return false;
    return lock.runs.some((run) => isHolder(run) && isOpenAt(run, head));
  }

  async #look(id: ReleaseId): Promise<number | undefined> {
    const { leases, records, policies } = this.#cluster;
    const policy = await policies.of(id.namespace);
    const [cached, cachedHead] = [leases.cached(id), records.cachedHead(id)];
    const idle = !operationOf(cachedHead?.status) && !cachedHead?.unlock;
    if (idle || policy.mode === 'off') this.open.forget(id);
    if (policy.mode === 'off') return leases.swap(cached, NO_LOCK).then(() => undefined);
    if (idle && !cached.version) return undefined;

    const running = this.#isRunning(cached, cachedHead);
    const stored = running || idle ? cached : await leases.read(id);
    const now = Date.now();
    const head = running ? cachedHead : await records.head(id, holderOf(stored.lock)?.revision);
    const { lock } = await situationOf(records, stored, head, now);
    const view = { stored, lock, policy };
    return head && operationOf(head.status) ? this.#follow(id, view, head) : this.#settle(id, view, head);
  }

  async #follow(id: ReleaseId, view: View, head: Revision): Promise<number> {
    const entry = this.open.note(id, head);
    const [holder, released] = [holderOf(view.lock), runThatUnlocked(view.lock, head)];
    if (!holder && released) return this.#failUnlockedHead(id, view.lock, released, head, entry);
    entry.unlockedSince = undefined;
    if (holder?.state !== 'holding') return RACE_WAIT;
    // Most operations end so soon that looking at them would only slow them down.
    const grace = holder.since + BRIEF_OPERATION - Date.now();
    return grace > 0 && !head.unlock ? grace : this.#watch(id, view, head, holder, entry);
  }

  async #watch(
    id: ReleaseId,
    { stored, lock, policy }: View,
    head: Revision,
    holder: Run,
    entry: OpenHead,
  ): Promise<number> {
    const { liveness, leases } = this.#cluster;
    const interval = sampleInterval(policy.staleAfter);
    // Each heartbeat is a sign of life, so such an operation never looks quiet. It is sampled at a fixed interval instead.
    const quietSince = Math.max(entry.sampled, head.sendsHeartbeat ? holder.since : lastSignOf(holder, head));
    const sample = Date.now() - quietSince >= interval || entry.stuck === true;
    if (sample) entry.sampled = Date.now();
    const check = await liveness.check(id, holder, head, policy.staleAfter, {
      sample,
      unlockedBy: lock.unlock?.by,
    });
    const { verdict, progress = holder.progress } = check;
    const firstSuspicion = verdict.cause === 'heartbeat-lost' && !entry.suspected;
    entry.suspected = verdict.cause === 'heartbeat-lost';
    if (firstSuspicion) return HEARTBEAT_RECHECK;
    if (!verdict.dead) {
      entry.stuck = false;
      if (sample)
        this.open.reportOverdue(id, head, findOverdue(id, holder, check, policy.staleAfter, Date.now()));
      await this.#store(stored, change(lock, holder, { progress }));
      return Math.min(holder.caller?.pod || head.sendsHeartbeat ? POD_POLL : Infinity, interval / 2);
    }
    entry.overdueReportedAt = undefined;
    const markFailed = (): Promise<boolean> => this.markFailed(id, holder, head, verdict);
    // If the record must be left, the lock is kept too. Whoever comes next is judged on the same evidence.
    if (this.#whyLeave(policy, verdict)) return markFailed().then(() => STUCK_RECHECK);
    // The lock is swapped first, so the swap fails if the holder has just shown life, and no successor can begin
    // without learning whom to fence.
    if (await leases.swap(stored, suspend(lock, holder, Date.now(), head, verdict))) await markFailed();
    return POD_POLL;
  }

  /** The lock is released but the head is still open: a controller's record, or a write that is not stored yet. */
  async #failUnlockedHead(
    id: ReleaseId,
    lock: Lock,
    run: Run,
    head: Revision,
    entry: OpenHead,
  ): Promise<number> {
    const now = Date.now();
    entry.unlockedSince ??= now;
    const wait = entry.unlockedSince + STORE_LIMIT - now;
    if (wait > 0 && !entry.stuck && !head.unlock) return wait;
    const { cause } = (await this.#cluster.liveness.check(id, run, head, Infinity, { sample: true })).verdict;
    if (cause === 'hook') return POD_POLL;
    await this.markFailed(id, run, head, head.unlock ? forcedBy(lock.unlock?.by) : UNLOCKED);
    return entry.stuck ? STUCK_RECHECK : POD_POLL;
  }

  async #settle(
    id: ReleaseId,
    { stored, lock, policy }: View,
    head: Revision | undefined,
  ): Promise<number | undefined> {
    const { records, policies } = this.#cluster;
    if (head?.unlock && policies.settings.recovery) {
      // Someone changed only the label, but Helm believes the payload.
      const operation = operationOf((await records.contents(id, head))?.status);
      if (operation)
        await this.markFailed(id, unknownHolder(head, operation), head, forcedBy(stored.lock.unlock?.by));
    }
    const holder = holderOf(stored.lock);
    for (const older of holder && head
      ? await cleanUpAfterDeploy(id, holder, head, policy, this.#cluster)
      : [])
      this.open.report(id, older, { code: 'RevisionSuperseded', release: id, revision: older.revision });
    // Listing whole kinds is worth it only right after a deploy. A kind that cannot be listed is tried after the next.
    const rest = holder
      ? await withoutDeployed(id, lock, head, this.#cluster).catch(ignoring(403, 404, 500, 503))
      : lock;
    if (!(await this.#store(stored, rest ?? lock))) return SETTLE_DELAY;
    const expiries = lock.runs.map(
      ({ until, seen }) => (until ?? seen + STORE_LIMIT) - Date.now() + SETTLE_DELAY,
    );
    return expiries.length ? Math.min(...expiries) : undefined;
  }

  /** Stores the lock if it has changed, and removes an empty one. Gives false if someone else wrote first. */
  async #store(stored: StoredLock, lock: Lock): Promise<boolean> {
    const unchanged = !isEmpty(lock) && encodeLock(stored.id, lock) === encodeLock(stored.id, stored.lock);
    return unchanged || Boolean(await this.#cluster.leases.swap(stored, lock));
  }
}
