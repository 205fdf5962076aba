import { refuses, type Finding } from '../findings/finding.js';
import { stormInterval } from '../helm/churn.js';
import type { Summary } from '../helm/contents.js';
import type { KubeObject } from '../helm/object.js';
import { attemptOf, encodedIn, NO_STAMPS, peekStamps, type Stamps } from '../helm/payload.js';
import { operationOf, readRecord, type ReleaseId, type Revision } from '../helm/record.js';
import { possibleContainers } from '../liveness/pod.js';
import { callerOf } from '../lock/caller.js';
import { extraReviewsFor } from '../lock/extra-reviews.js';
import type { RecordWrite } from '../lock/events.js';
import { holderOf } from '../lock/state.js';
import type { Policy } from '../policy/policy.js';
import { failureOf, within } from './deadline.js';
import { commitWrite, type Committed } from './commit.js';
import type { Context } from './context.js';
import { commentOutKept } from './keep-rollback-working.js';
import { findManagedElsewhere } from './managed-elsewhere.js';
import { inspectManifest } from './manifest.js';
import { logMilestones } from './operation-log.js';
import { serveRequests } from './record-requests.js';
import { findProtectedPruning, findProtectedReplace, protectionAgainst } from './protection.js';
import { watchBareObjects } from './refused-uninstall.js';
import { isFromStorageDriver, type Outcome, type Review } from './review.js';
import { changesNothing, supersedesRoutinely } from './shortcuts.js';

const BRIEF_SHARE = 0.25;

interface Subject {
  review: Review;
  id: ReleaseId;
  record: Revision;
  policy: Policy;
  context: Context;
}

type WriteFields = Pick<RecordWrite, 'verb'> & Partial<Pick<RecordWrite, 'stamps' | 'old' | 'details'>>;

/** Waits a short while for work that must not hold up a decision. Gives nothing if it fails or is late. */
function briefly<T>(work: Promise<T>, { timeout }: Context): Promise<T | undefined> {
  return within(timeout * BRIEF_SHARE, 'the API server is too slow', work).catch(() => undefined);
}

export function writeOf(review: Review, id: ReleaseId, record: Revision, fields: WriteFields): RecordWrite {
  const stamps = fields.stamps ?? NO_STAMPS;
  return {
    release: id,
    revision: record.revision,
    status: record.status,
    caller: callerOf(review.user),
    byHand: !isFromStorageDriver(review),
    old: { ...record, stamps },
    ...fields,
    stamps,
    attempt: attemptOf(record.status, stamps),
  };
}

async function commit(
  subject: Subject,
  fields: WriteFields,
  dryRun = subject.review.dryRun,
): Promise<Committed> {
  const { review, id, record, policy, context } = subject;
  const known = writeOf(review, id, record, fields);
  const write = { ...known, protection: await protectionAgainst(known, policy, context) };
  const committed = await commitWrite({ ...context, write, policy, dryRun, signal: context.deadline() });
  const { lock } = committed.decision;
  if (lock && !dryRun && policy.mode === 'enforce') {
    // The decision stands even if this fails. The controller keeps trying, and logs why it cannot.
    await briefly(context.requestReviews(extraReviewsFor(id, lock)), context);
  }
  return committed;
}

async function containersOf({ review, context }: Subject): Promise<Record<string, number> | undefined> {
  const { pod } = callerOf(review.user);
  return pod && possibleContainers(await context.liveness.pod(pod).catch(() => undefined));
}

function detailsIn(contents: Summary | undefined): RecordWrite['details'] {
  return { target: contents?.target, listsLeases: contents?.listsLeases || undefined };
}

/** An upgrade prunes from the deployed revision, and a rollback from the head. */
async function couldPruneLeases({ id, context }: Subject): Promise<boolean> {
  const { records } = context;
  const bases = [records.cachedHead(id), records.index.lastDeployed(id)].filter((base) => base !== undefined);
  const summaries = Promise.all(bases.map((base) => records.summary(id, base)));
  return (await briefly(summaries, context))?.some((summary) => summary?.listsLeases) ?? false;
}

function unreadable({ id, record }: Subject, cause: string | undefined): Finding[] {
  return cause ? [{ code: 'UnreadableRecord', release: id, revision: record.revision, cause }] : [];
}

function storm({ id, record: { revision }, context }: Subject): Finding[] {
  const history = context.records.index.get(id);
  const above = history && revision > history.head.revision;
  const interval = above ? stormInterval(history.revisions, revision, Date.now()) : undefined;
  return interval === undefined ? [] : [{ code: 'RevisionStorm', release: id, revision, interval }];
}

/** What someone who has just begun an operation should know. */
async function remarksOnBegin(subject: Subject, contents: Summary | undefined): Promise<Finding[]> {
  const { review, id, record, policy, context } = subject;
  const [operation, problem] = [operationOf(record.status), policy.protectProblem];
  if (problem)
    return [{ code: 'InvalidPolicy', namespace: id.namespace, problems: [problem], refuse: false }];
  return operation ? findManagedElsewhere(review, id, { operation, contents }, policy, context) : [];
}

async function reviewCreate(subject: Subject): Promise<Finding[]> {
  const { review, id, record, policy, context } = subject;
  if (!operationOf(record.status)) return [];
  const [inspection, prunesLeases, containers] = await Promise.all([
    inspectManifest(id, record, review, context),
    couldPruneLeases(subject),
    containersOf(subject),
  ]);
  const { contents, adopting, unmarked, earlierInstallStart } = inspection;
  const stamps = contents?.stamps ?? peekStamps(encodedIn(id.driver, review.object));
  const details = {
    ...detailsIn(contents),
    ...(prunesLeases && { listsLeases: true }),
    containers,
    adopting,
    unmarked,
    earlierInstallStart,
  };
  const enforce = policy.mode === 'enforce';
  const dryRun = review.dryRun || (enforce && inspection.findings.some(refuses));
  const { decision, dead } = await commit(subject, { verb: 'create', stamps, details }, dryRun);
  if (decision.outcome === 'refuse') return [decision.finding];

  const findings = [
    ...inspection.findings,
    ...unreadable(subject, inspection.unreadable),
    ...storm(subject),
    ...(decision.outcome === 'acquire' ? await remarksOnBegin(subject, contents) : []),
  ];
  if (!enforce || dryRun || decision.outcome !== 'acquire') return findings;
  const partly = (error: unknown): number => findings.push(failureOf(error, false, context));
  context.deadline().throwIfAborted();
  if (dead) await context.markFailed(id, dead.holder, dead.head, dead.verdict).catch(partly);
  await inspection.prepare?.().catch(partly);
  return findings;
}

async function stampsIn(
  record: KubeObject,
  { id, context }: Subject,
): Promise<{ stamps?: Stamps; cause?: string }> {
  const stamps = peekStamps(encodedIn(id.driver, record));
  if (stamps) return { stamps };
  const opened = await context.records.decode(id, record);
  return { stamps: opened.contents?.stamps, cause: opened.unreadable };
}

/** Reads the record of a run that may take the lock by this update. The holder's own updates need none of it. */
async function detailsOf(
  subject: Subject,
  old: Revision,
): Promise<{ details?: RecordWrite['details']; contents?: Summary }> {
  const { review, id, record, context } = subject;
  const byHolder = holderOf(context.leases.cached(id).lock)?.caller?.id === callerOf(review.user).id;
  if (!operationOf(record.status) || (byHolder && old.status === record.status)) return {};
  const [contents, containers] = await Promise.all([
    // The lock matters more than these details.
    context.records.summaryOf(id, review.object).catch(() => undefined),
    containersOf(subject),
  ]);
  return { details: { ...detailsIn(contents), containers }, contents };
}

async function reviewChange(subject: Subject, before: KubeObject, old: Revision): Promise<Finding[]> {
  const { review, id, policy, context } = subject;
  const [fresh, stored] = await Promise.all([stampsIn(review.object, subject), stampsIn(before, subject)]);
  const stamps = fresh.stamps ?? stored.stamps ?? NO_STAMPS;
  const { details, contents } = await detailsOf(subject, old);
  const update = {
    verb: 'update',
    stamps,
    old: { ...old, stamps: stored.stamps ?? stamps },
    details,
  } as const;
  const { decision, before: lock } = await commit(subject, update);
  const findings = unreadable(subject, fresh.cause);
  if (decision.outcome === 'refuse' && stamps.deleted && policy.mode === 'enforce' && !review.dryRun)
    await briefly(watchBareObjects(id, stamps.deleted, review.object, context), context);
  if (decision.finding) return [decision.finding, ...findings];
  if (decision.outcome === 'acquire') findings.push(...(await remarksOnBegin(subject, contents)));
  return lock && policy.mode === 'enforce'
    ? [...(await commentOutKept(review, id, lock, context)), ...findings]
    : findings;
}

async function reviewUpdate(subject: Subject, before: KubeObject): Promise<Finding[]> {
  const { review, id, record, context } = subject;
  const old = readRecord(id.driver, before.metadata)?.revision;
  if (!old) return [];
  const early = findProtectedReplace(review, id, [old, record], subject.policy);
  if (early.length || supersedesRoutinely(record, old, context.leases.cached(id).lock)) return early;
  const findings = changesNothing(review.object, before) ? [] : await reviewChange(subject, before, old);
  return findings.some(refuses)
    ? findings
    : [...findings, ...(await serveRequests(review, id, record, old, context))];
}

async function reviewDelete(subject: Subject): Promise<Finding[]> {
  const early = await findProtectedPruning(subject.review, subject.id, subject.policy, subject.context);
  if (early.length) return early;
  const stamps = peekStamps(encodedIn(subject.id.driver, subject.review.object));
  const { finding } = (await commit(subject, { verb: 'delete', stamps })).decision;
  return finding ? [finding] : [];
}

/** A write to one of Helm's records. */
export async function reviewRecord(
  review: Review,
  id: ReleaseId,
  record: Revision,
  context: Context,
): Promise<Outcome> {
  const policy = await context.policies.of(id.namespace);
  const { mode } = policy;
  const subject = { review, id, record, policy, context };
  if (mode === 'off') return { mode, findings: [] };
  const { old, operation, dryRun } = review;
  const findings = await (old
    ? reviewUpdate(subject, old)
    : operation === 'CREATE'
      ? reviewCreate(subject)
      : reviewDelete(subject));
  if (!dryRun && (mode !== 'enforce' || !findings.some(refuses)))
    logMilestones(review, id, record.revision, context).catch(context.reportFault);
  // Helm reports only the refusal of its last update, and not even that for an install.
  return { mode, findings, swallowed: operation === 'UPDATE' };
}
