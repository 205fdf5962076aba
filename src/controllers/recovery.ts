import type { Finding } from '../findings/finding.js';
import {
  operationOf,
  recordKind,
  recordName,
  releaseKey,
  type ReleaseId,
  type Revision,
} from '../helm/record.js';
import type { Cluster } from '../cluster/cluster.js';
import { lastSignOf } from '../cluster/liveness-checker.js';
import type { StoredLock } from '../admission/commit.js';
import { FORCED, type Verdict } from '../liveness/verdict.js';
import {
  CLEANUP_WINDOW,
  isEmpty,
  NO_LOCK,
  phaseOf,
  reconcile,
  releaseOf,
  STORE_GRACE,
  unknownHolder,
} from '../lock/state.js';
import type { Fence, Holder, Lock } from '../lock/state.js';
import { failureDescription, recover } from '../lock/recover.js';
import { blockerOf } from '../lock/refusal.js';
import type { Policy } from '../policy/policy.js';
import type { Audit } from '../server/audit.js';
import { cleanUpAfterDeploy } from './post-deploy.js';
import { WorkQueue } from './work-queue.js';

const POD_POLL = 2000;
const MAX_SAMPLE_INTERVAL = 15_000;
/** A dead operation that we must leave is looked at, and reported, this often. */
const STUCK_RECHECK = 600_000;
/** Lets the next command of a pipeline reuse the Lease, and one replica do the tidying. */
const SETTLE_DELAY = 200;

const RELEASED: Verdict = { dead: true, cause: 'stale', reason: 'its lock was released' };

/** What one replica remembers of an open head between looks. */
interface Watchlist {
  uid: string;
  sampled: number;
  releasedSeen?: number;
  reported?: number;
  stuck?: boolean;
}

interface View {
  stored: StoredLock;
  lock: Lock;
  head: Revision | undefined;
  policy: Policy;
}

/** Follows every open operation to its end: tidies up after finished ones and fails dead ones. */
export class Recovery {
  readonly #cluster: Cluster;
  readonly #audit: Audit;
  readonly #onRecovered: (verdict: Verdict) => void;
  readonly #queue: WorkQueue<ReleaseId>;
  readonly #open = new Map<string, Watchlist>();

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
  async markFailed(id: ReleaseId, holder: Holder, head: Revision, verdict: Verdict): Promise<boolean> {
    const { liveness, records, policies } = this.#cluster;
    const controller = await liveness.managingController(id, holder, head);
    const unreadable = (await records.open(id, head))?.unreadable;
    const why =
      (controller && `to ${controller}, which manages it`) ??
      (unreadable && `because ${unreadable}`) ??
      this.#whyLeave(policies.cached(id.namespace), verdict);
    const facts = { release: id, blocker: blockerOf(holder), reason: verdict.reason };
    if (why) {
      this.#reportStuck(id, head, { code: 'ReleaseStuck', ...facts, controller, why });
      return false;
    }
    if (!(await records.setStatus(id, head, 'failed', failureDescription(holder, verdict.reason))))
      return false;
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
    const idle = !cachedHead || !(operationOf(cachedHead.status) ?? cachedHead.unlock);
    if (idle || policy.mode === 'off') this.#open.delete(releaseKey(id));
    if (policy.mode === 'off') return leases.swap(id, cached, NO_LOCK).then(() => undefined);
    if (idle && !cached.version) return undefined;

    // While the caches show a running operation, they are enough: whatever follows is conditional.
    const running = cached.lock.holder && phaseOf(cached.lock.holder, cachedHead, Date.now()) === 'open';
    const stored = running || (idle && cached.version) ? cached : await leases.read(id);
    const now = Date.now();
    const head = running ? cachedHead : await records.head(id, stored.lock.holder?.revision);
    const lock = reconcile(stored.lock, head, now);
    if (!head || !operationOf(head.status)) return this.#settle(id, { stored, lock, head, policy });

    const known = this.#open.get(releaseKey(id));
    const entry = known?.uid === head.uid ? known : { uid: head.uid, sampled: 0 };
    this.#open.set(releaseKey(id), entry);
    const released = releaseOf(lock, head);
    if (!lock.holder && released) return this.#finishRelease(id, released, head, entry);
    entry.releasedSeen = undefined;
    if (!lock.holder || phaseOf(lock.holder, head, now) !== 'open') return STORE_GRACE / 2;
    return this.#watch(id, { stored, lock, head, policy }, lock.holder, entry);
  }

  async #watch(
    id: ReleaseId,
    view: View & { head: Revision },
    holder: Holder,
    entry: Watchlist,
  ): Promise<number> {
    const { liveness, leases } = this.#cluster;
    const { stored, lock, head, policy } = view;
    const interval = Math.min(policy.staleAfter / 5, MAX_SAMPLE_INTERVAL);
    const sample =
      Date.now() - Math.max(entry.sampled, lastSignOf(holder, head)) >= interval || entry.stuck === true;
    if (sample) entry.sampled = Date.now();
    const { verdict, progress } = await liveness.check(id, holder, head, policy.staleAfter, sample);
    if (!verdict.dead) {
      entry.stuck = false;
      if (progress && progress !== holder.progress)
        await leases.swap(id, stored, { ...lock, holder: { ...holder, progress } });
      return Math.min(holder.caller?.pod ? POD_POLL : Infinity, interval / 2);
    }
    const markFailed = (): Promise<boolean> => this.markFailed(id, holder, head, verdict);
    // The lock stays where the record does. Whoever comes next is judged on the same evidence.
    if (this.#whyLeave(policy, verdict)) return markFailed().then(() => STUCK_RECHECK);
    await recover(id, { stored, lock, head, verdict, now: Date.now() }, leases, markFailed);
    return POD_POLL;
  }

  /** The lock is released but the head still open: a managing controller's record, or a takeover that was never stored. */
  async #finishRelease(id: ReleaseId, fence: Fence, head: Revision, entry: Watchlist): Promise<number> {
    const now = Date.now();
    entry.releasedSeen ??= now;
    if (now - entry.releasedSeen < STORE_GRACE && !entry.stuck) return STORE_GRACE;
    const holder = { ...fence, since: head.created, seen: head.written };
    const { cause } = (await this.#cluster.liveness.check(id, holder, head, Infinity, true)).verdict;
    if (cause === 'hook') return POD_POLL;
    await this.markFailed(id, holder, head, head.unlock ? FORCED : RELEASED);
    return entry.stuck ? STUCK_RECHECK : POD_POLL;
  }

  async #settle(id: ReleaseId, { stored, lock, head, policy }: View): Promise<number | undefined> {
    const { leases, records, policies } = this.#cluster;
    const { holder } = stored.lock;
    if (head?.unlock && policies.settings.recovery) {
      // Someone changed only the label, but Helm believes the payload.
      const operation = operationOf((await records.contents(id, head))?.status);
      if (operation) await this.markFailed(id, unknownHolder(head, operation), head, FORCED);
    }
    for (const older of holder && head
      ? await cleanUpAfterDeploy(id, holder, head, policy, this.#cluster)
      : [])
      this.#report(id, older, { code: 'RevisionSuperseded', release: id, revision: older.revision });
    if (isEmpty(lock) || JSON.stringify(lock) !== JSON.stringify(stored.lock)) {
      if (!(await leases.swap(id, stored, lock))) return SETTLE_DELAY;
    }
    if (isEmpty(lock)) return undefined;
    const expiries = [...lock.fences, ...lock.refusals].map(({ until }) => until - Date.now() + 10);
    return Math.min(lock.holder ? CLEANUP_WINDOW / 4 : Infinity, ...expiries);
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
