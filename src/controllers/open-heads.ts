import type { Policies } from '../cluster/policies.js';
import type { Audit, Finding } from '../findings/finding.js';
import { recordKind, recordName, releaseKey, type ReleaseId, type Revision } from '../helm/record.js';
import { STUCK_RECHECK } from '../lock/timers.js';
import type { Overdue } from '../validators/overdue.js';

/** What one replica remembers of an open head between looks. */
export interface OpenHead {
  uid: string;
  sampled: number;
  unlockedSince?: number;
  stuckReportedAt?: number;
  stuck?: boolean;
  /** Set only while it is overdue. */
  overdueReportedAt?: number;
  /** Its heartbeat seemed lost at the last look. */
  suspected?: boolean;
}

/** The open heads that recovery follows, and the reports about them, which it must not repeat at every look. */
export class OpenHeads {
  readonly #entries = new Map<string, OpenHead>();
  readonly #audit: Audit;
  readonly #policies: Policies;

  constructor(audit: Audit, policies: Policies) {
    this.#audit = audit;
    this.#policies = policies;
  }

  get size(): number {
    return this.#entries.size;
  }

  count(condition: 'stuck' | 'overdueReportedAt'): number {
    return [...this.#entries.values()].filter((entry) => entry[condition]).length;
  }

  get(id: ReleaseId): OpenHead | undefined {
    return this.#entries.get(releaseKey(id));
  }

  note(id: ReleaseId, { uid }: Revision): OpenHead {
    const known = this.get(id);
    const entry = known?.uid === uid ? known : { uid, sampled: 0 };
    this.#entries.set(releaseKey(id), entry);
    return entry;
  }

  forget(id: ReleaseId): void {
    this.#entries.delete(releaseKey(id));
  }

  reportOverdue(id: ReleaseId, head: Revision, finding: Overdue | undefined): void {
    const entry = this.note(id, head);
    if (!finding) entry.overdueReportedAt = undefined;
    if (!finding || Date.now() - (entry.overdueReportedAt ?? 0) < STUCK_RECHECK) return;
    entry.overdueReportedAt = Date.now();
    this.report(id, head, finding);
  }

  reportStuck(id: ReleaseId, head: Revision, finding: Finding): void {
    const entry = this.get(id);
    if (!entry || (entry.stuck && Date.now() - (entry.stuckReportedAt ?? 0) < STUCK_RECHECK)) return;
    [entry.stuck, entry.stuckReportedAt] = [true, Date.now()];
    this.report(id, head, finding);
  }

  report({ driver, namespace, name }: ReleaseId, { revision, uid }: Revision, finding: Finding): void {
    const subject = {
      apiVersion: 'v1',
      kind: recordKind(driver),
      namespace,
      name: recordName(name, revision),
      uid,
    };
    this.#audit(finding, { mode: this.#policies.cached(namespace).mode, subject });
  }
}
