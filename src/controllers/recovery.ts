import type { Cluster } from '../cluster/cluster.js';
import type { StoredLock } from '../cluster/leases.js';
import { situationOf } from '../cluster/situation.js';
import type { Audit, Finding } from '../findings/finding.js';
import { UnreadableRecord } from '../helm/payload.js';
import {
  operationOf,
  recordKind,
  recordName,
  releaseKey,
  type ReleaseId,
  type Revision,
} from '../helm/record.js';
import { failureDescription, FORCED, lastSignOf } from '../liveness/verdict.js';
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
  POD_POLL,
  RACE_WAIT,
  sampleInterval,
  SETTLE_DELAY,
  STORE_LIMIT,
  STUCK_RECHECK,
} from '../lock/timers.js';
import type { Policy } from '../policy/policy.js';
import { cleanUpAfterDeploy, withoutDeployed } from './post-deploy.js';
import { WorkQueue } from './work-queue.js';

const UNLOCKED: Verdict = { dead: true, cause: 'stale', reason: 'its lock was released' };

/** What one replica remembers of an open head between looks. */
interface OpenHead {
  uid: string;
  sampled: number;
  unlockedSince?: number;
  reported?: number;
  stuck?: boolean;
}

interface View {
  stored: StoredLock;
  lock: Lock;
  policy: Policy;
}

/** Follows every open operation to its end: tidies up after finished ones and fails dead ones. */
export class Recovery {
  readonly #cluster: Cluster;
  readonly #audit: Audit;
  readonly #onRecovered: (verdict: Verdict) => void;
  readonly #queue: WorkQueue<ReleaseId>;
  readonly #open = new Map<string, OpenHead>();

  constructor(
    cluster: Cluster,
    audit: Audit,
    onRecovered: (verdict: Verdict) => void,
    onError: (error: unknown, id: ReleaseId) => void,
  ) {
    this.#cluster = cluster;
    this.#audit = audit;
    this.#onRecovered = onRecovered;
    this.#queue = new WorkQueue(8, (id) => this.#look(id), onError);
  }

  get openCount(): number {
    return this.#open.size;
  }

  get stuckCount(): number {
    return [...this.#open.values()].filter((entry) => entry.stuck).length;
  }

  /** A release's records or lock have changed. One at rest costs nothing more. */
  enqueue(id: ReleaseId): void {
    const head = this.#cluster.records.cachedHead(id);
    const active =
      operationOf(head?.status) ?? this.#cluster.leases.cached(id).version ?? this.#open.get(releaseKey(id));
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
      this.#reportStuck(id, head, { code: 'ReleaseStuck', ...facts, controller, why });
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
    this.#report(id, head, { code: 'ReleaseRecovered', ...facts });
    this.#onRecovered(verdict);
    return true;
  }

  /** An unlock is a person's word, so it overrides the mode and `recover=manual`. */
  #whyLeave({ mode, recover: recovery }: Policy, verdict: Verdict): string | undefined {
    if (!this.#cluster.policies.settings.recovery) return 'because recovery is turned off';
    if (verdict.cause === 'forced') return undefined;
    if (mode !== 'enforce') return `because the mode is ${mode}`;
    return recovery === 'manual' ? 'because recover is manual' : undefined;
  }

  async #look(id: ReleaseId): Promise<number | undefined> {
    const { leases, records, policies } = this.#cluster;
    const policy = await policies.of(id.namespace);
    const [cached, cachedHead] = [leases.cached(id), records.cachedHead(id)];
    const idle = !operationOf(cachedHead?.status) && !cachedHead?.unlock;
    if (idle || policy.mode === 'off') this.#open.delete(releaseKey(id));
    if (policy.mode === 'off') return leases.swap(cached, NO_LOCK).then(() => undefined);
    if (idle && !cached.version) return undefined;

    // While the caches show a running operation, they are enough: whatever follows is conditional.
    const running = cached.lock.runs.some((run) => isHolder(run) && isOpenAt(run, cachedHead));
    const stored = running || idle ? cached : await leases.read(id);
    const now = Date.now();
    const head = running ? cachedHead : await records.head(id, holderOf(stored.lock)?.revision);
    const { lock } = await situationOf(records, stored, head, now);
    const view = { stored, lock, policy };
    return head && operationOf(head.status) ? this.#follow(id, view, head) : this.#settle(id, view, head);
  }

  async #follow(id: ReleaseId, view: View, head: Revision): Promise<number> {
    const known = this.#open.get(releaseKey(id));
    const entry = known?.uid === head.uid ? known : { uid: head.uid, sampled: 0 };
    this.#open.set(releaseKey(id), entry);
    const [holder, released] = [holderOf(view.lock), runThatUnlocked(view.lock, head)];
    if (!holder && released) return this.#failUnlockedHead(id, released, head, entry);
    entry.unlockedSince = undefined;
    return holder?.state === 'holding' ? this.#watch(id, view, head, holder, entry) : RACE_WAIT;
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
    const sample =
      Date.now() - Math.max(entry.sampled, lastSignOf(holder, head)) >= interval || entry.stuck === true;
    if (sample) entry.sampled = Date.now();
    const { verdict, progress = holder.progress } = await liveness.check(
      id,
      holder,
      head,
      policy.staleAfter,
      sample,
    );
    if (!verdict.dead) {
      entry.stuck = false;
      const young = Date.now() - holder.since < BRIEF_OPERATION;
      if (!young) await this.#store(stored, change(lock, holder, { progress }));
      return Math.min(
        young ? BRIEF_OPERATION : Infinity,
        holder.caller?.pod ? POD_POLL : Infinity,
        interval / 2,
      );
    }
    const markFailed = (): Promise<boolean> => this.markFailed(id, holder, head, verdict);
    // If the record must be left, the lock is kept too. Whoever comes next is judged on the same evidence.
    if (this.#whyLeave(policy, verdict)) return markFailed().then(() => STUCK_RECHECK);
    // The lock is swapped first, so the swap fails if the holder has just shown life, and no successor can begin
    // without learning whom to fence.
    if (await leases.swap(stored, suspend(lock, holder, Date.now(), head, verdict))) await markFailed();
    return POD_POLL;
  }

  /** The lock is released but the head is still open: a controller's record, or a write that is not stored yet. */
  async #failUnlockedHead(id: ReleaseId, run: Run, head: Revision, entry: OpenHead): Promise<number> {
    const now = Date.now();
    entry.unlockedSince ??= now;
    const wait = entry.unlockedSince + STORE_LIMIT - now;
    if (wait > 0 && !entry.stuck && !head.unlock) return wait;
    const { cause } = (await this.#cluster.liveness.check(id, run, head, Infinity, true)).verdict;
    if (cause === 'hook') return POD_POLL;
    await this.markFailed(id, run, head, head.unlock ? FORCED : UNLOCKED);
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
      if (operation) await this.markFailed(id, unknownHolder(head, operation), head, FORCED);
    }
    const holder = holderOf(stored.lock);
    for (const older of holder && head
      ? await cleanUpAfterDeploy(id, holder, head, policy, this.#cluster)
      : [])
      this.#report(id, older, { code: 'RevisionSuperseded', release: id, revision: older.revision });
    if (!(await this.#store(stored, await withoutDeployed(id, lock, head, this.#cluster))))
      return SETTLE_DELAY;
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

  #reportStuck(id: ReleaseId, head: Revision, finding: Finding): void {
    const entry = this.#open.get(releaseKey(id));
    if (!entry || (entry.stuck && Date.now() - (entry.reported ?? 0) < STUCK_RECHECK)) return;
    [entry.stuck, entry.reported] = [true, Date.now()];
    this.#report(id, head, finding);
  }

  #report({ driver, namespace, name }: ReleaseId, { revision, uid }: Revision, finding: Finding): void {
    const subject = {
      apiVersion: 'v1',
      kind: recordKind(driver),
      namespace,
      name: recordName(name, revision),
      uid,
    };
    this.#audit(finding, { mode: this.#cluster.policies.cached(namespace).mode, subject });
  }
}
