import pLimit from 'p-limit';
import { hasNeverDeployed } from '../cluster/never-deployed.js';
import type { History } from '../cluster/record-index.js';
import type { Finding } from '../findings/finding.js';
import { findHook } from '../helm/contents.js';
import { operationOf, type ReleaseId, type Revision } from '../helm/record.js';
import { runsToEnd } from '../liveness/evidence.js';
import { callerOf } from '../lock/caller.js';
import type { RecordWrite } from '../lock/events.js';
import { hookEventsOf } from '../lock/object-requests.js';
import { isActive, runsOf, type Protection } from '../lock/state.js';
import type { Policy } from '../policy/policy.js';
import { findProtection } from '../validators/protection.js';
import type { Context } from './context.js';
import { CLEAN, isFromStorageDriver, type Outcome, type Review } from './review.js';

/** What refuses the operation that a record write would begin. */
export async function protectionAgainst(
  { release, status, caller, old }: RecordWrite,
  policy: Policy,
  { records }: Context,
): Promise<Protection | undefined> {
  const operation = operationOf(status);
  const protection = operation && findProtection(policy, release.name, operation, caller.user, Date.now());
  const exempt = protection && operation === 'uninstall' && (await hasNeverDeployed(records, release, old));
  return exempt ? undefined : protection;
}

// Helm takes some steps of an operation before that write. The rest of this file refuses those.

async function hasHook({ id, head }: History, { ref }: Review, { records }: Context): Promise<boolean> {
  const contents = head.status === 'uninstalled' ? undefined : await records.contents(id, head);
  return findHook(contents, ref)?.events.includes('pre-delete') ?? false;
}

async function protectionOfHook(
  history: History,
  review: Review,
  context: Context,
): Promise<Protection | undefined> {
  const { policies, records } = context;
  const { id, head } = history;
  const policy = policies.cached(id.namespace);
  const protection =
    policy.mode !== 'off' && findProtection(policy, id.name, 'uninstall', review.user, Date.now());
  if (!protection || !(await hasHook(history, review, context))) return undefined;
  return (await hasNeverDeployed(records, id, head)) ? undefined : protection;
}

/**
 * An uninstall first deletes the previous run of each pre-delete hook. That object may be one that the release uses,
 * such as a ServiceAccount. A Job, a Pod or a test's hook is not, and others delete those too.
 */
export async function reviewProtectedHook(review: Review, context: Context): Promise<Outcome> {
  const { ref, object } = review;
  const events = hookEventsOf(object.metadata);
  if (!events?.includes('pre-delete') || events.includes('test') || runsToEnd(ref)) return CLEAN;
  const histories = context.records.index.all();
  const found = await pLimit(8).map(histories, (history) => protectionOfHook(history, review, context));
  const at = found.findIndex(Boolean);
  const [history, protection] = [histories[at], found[at]];
  if (!history || !protection) return CLEAN;
  // A hand-made record must not shield the hook of a release in another namespace.
  const others = ref.namespace === history.id.namespace ? [] : histories.filter((_, index) => !found[index]);
  if ((await pLimit(8).map(others, (other) => hasHook(other, review, context))).includes(true)) return CLEAN;
  const finding = {
    code: 'ReleaseProtected',
    release: history.id,
    refused: 'uninstall',
    protection,
    hook: ref,
  } as const;
  return { findings: [finding], mode: context.policies.cached(history.id.namespace).mode };
}

/** An install over a kept history first marks the uninstalled head `superseded`. */
export function findProtectedReplace(
  review: Review,
  id: ReleaseId,
  [old, record]: [Revision, Revision],
  policy: Policy,
): Finding[] {
  const replaces =
    old.status === 'uninstalled' && record.status === 'superseded' && isFromStorageDriver(review);
  const protection = replaces && findProtection(policy, id.name, 'install', review.user, Date.now());
  return protection ? [{ code: 'ReleaseProtected', release: id, refused: 'install', protection }] : [];
}

/** An upgrade or rollback first prunes the history. A running operation and the purge of a kept history delete too. */
export async function findProtectedPruning(
  review: Review,
  id: ReleaseId,
  policy: Policy,
  { records, leases }: Context,
): Promise<Finding[]> {
  const [protection, ofRollback] = (['upgrade', 'rollback'] as const).map((operation) =>
    findProtection(policy, id.name, operation, review.user, Date.now()),
  );
  const installed = /^(deployed|failed)$/.test(records.cachedHead(id)?.status ?? '');
  if (!protection || !ofRollback || !installed || !isFromStorageDriver(review)) return [];
  if (runsOf((await leases.read(id)).lock, callerOf(review.user).id).some(isActive)) return [];
  return [{ code: 'ReleaseProtected', release: id, refused: 'upgrade', protection }];
}
