import { setTimeout as sleep } from 'node:timers/promises';
import { refuses, type Finding } from '../findings/finding.js';
import { stormInterval } from '../helm/churn.js';
import type { KubeObject } from '../helm/object.js';
import { peekStamps, type Stamps } from '../helm/payload.js';
import { operationOf, readRecord, type ReleaseId, type Revision } from '../helm/record.js';
import { messageOf } from '../kube/client.js';
import { openRecord } from '../cluster/records.js';
import { callerOf, type Caller } from '../lock/caller.js';
import { pass, type Passage } from './commit.js';
import { runningContainers } from '../liveness/verdict.js';
import type { Policy } from '../policy/policy.js';
import type { RecordWrite } from '../validators/record-write.js';
import type { Context } from './context.js';
import { inspectManifest } from './manifest.js';
import { isFromStorageDriver, type Outcome, type Review } from './review.js';

interface Subject {
  review: Review;
  id: ReleaseId;
  record: Revision;
  policy: Policy;
}

const NO_STAMPS: Stamps = { lastDeployed: '', deleted: '' };

function baseWrite({ review, id, record }: Subject): Omit<RecordWrite, 'verb'> {
  return {
    release: id,
    revision: record.revision,
    status: record.status,
    caller: callerOf(review.user),
    byHand: !isFromStorageDriver(review),
  };
}

function passGate(
  write: RecordWrite,
  { review, policy }: Subject,
  context: Context,
  dryRun = review.dryRun,
): Promise<Passage> {
  return pass(
    write,
    { dryRun, enforce: policy.mode === 'enforce' },
    {
      locks: context.leases,
      heads: context.records,
      verdict: async (id, holder, head) =>
        (await context.liveness.check(id, holder, head, policy.staleAfter)).verdict,
      now: Date.now,
      pause: () => sleep(25 + Math.random() * 25),
    },
  );
}

async function containersOf(
  { pod }: Caller,
  { liveness }: Context,
): Promise<Record<string, number> | undefined> {
  return pod && runningContainers(await liveness.pod(pod).catch(() => undefined));
}

function unreadable({ id, record }: Subject, cause: string | undefined): Finding[] {
  return cause ? [{ code: 'UnreadableRecord', release: id, revision: record.revision, cause }] : [];
}

function storm({ id, record: { revision } }: Subject, { records }: Context): Finding[] {
  const history = records.index.get(id);
  const interval =
    history && revision > history.head.revision
      ? stormInterval(history.revisions, revision, Date.now())
      : undefined;
  return interval === undefined ? [] : [{ code: 'RevisionStorm', release: id, revision, interval }];
}

async function reviewCreate(subject: Subject, context: Context): Promise<Finding[]> {
  const { review, id, record, policy } = subject;
  if (!operationOf(record.status)) return [];
  const base = baseWrite(subject);
  const { contents, unreadable: cause } = await openRecord(id, review.object, context.decode);
  const findings = unreadable(subject, cause);
  // The lock matters more than the manifest: ownership is checked again at each object.
  const partly = (error: unknown): undefined =>
    void findings.push({ code: 'GuardUnavailable', cause: messageOf(error), refuse: false });

  const restored = record.revision < (context.records.cachedHead(id)?.revision ?? 0);
  const [inspection, containers] = await Promise.all([
    contents && !restored
      ? inspectManifest(id, record, contents, review.user, context).catch(partly)
      : undefined,
    containersOf(base.caller, context),
  ]);
  const stamps =
    contents?.stamps ??
    peekStamps({ driver: id.driver, data: review.object.data?.release ?? '' }) ??
    NO_STAMPS;
  const details = { target: contents?.target, containers, adopting: inspection?.adopting || undefined };
  const enforce = policy.mode === 'enforce';
  const conflicted = enforce && inspection?.findings.some(refuses);
  const passage = await passGate(
    { ...base, verb: 'create', stamps, details },
    subject,
    context,
    review.dryRun || conflicted,
  );
  if (passage.finding && refuses(passage.finding)) return [passage.finding];

  if (enforce && !conflicted && !review.dryRun) {
    const { dead } = passage;
    if (dead) await context.recovery.markFailed(id, dead.holder, dead.head, dead.verdict).catch(partly);
    if (passage.acquired && context.policies.settings.adoption) await inspection?.prepare().catch(partly);
  }
  return [...(inspection?.findings ?? []), ...findings, ...storm(subject, context)];
}

async function stampsOf(
  id: ReleaseId,
  record: KubeObject,
  { decode }: Context,
): Promise<{ stamps?: Stamps; cause?: string }> {
  const stamps = peekStamps({ driver: id.driver, data: record.data?.release ?? '' });
  if (stamps) return { stamps };
  const opened = await openRecord(id, record, decode);
  return { stamps: opened.contents?.stamps, cause: opened.unreadable };
}

async function reviewUpdate(subject: Subject, before: KubeObject, context: Context): Promise<Finding[]> {
  const { review, id, record } = subject;
  const old = readRecord(id.driver, before.metadata)?.revision;
  if (!old || (old.status === record.status && before.data?.release === review.object.data?.release))
    return [];
  // Every upgrade supersedes a revision, which only a fence or an open head could forbid.
  const routine = record.status === 'superseded' && !operationOf(old.status);
  if (routine && !context.leases.cached(id).lock.fences.length) return [];

  const base = baseWrite(subject);
  const [fresh, stored] = await Promise.all([
    stampsOf(id, review.object, context),
    stampsOf(id, before, context),
  ]);
  const stamps = fresh.stamps ?? stored.stamps ?? NO_STAMPS;
  const holds =
    context.leases.cached(id).lock.holder?.caller?.id === base.caller.id && old.status === record.status;
  const details = operationOf(record.status) &&
    !holds && {
      target: (await openRecord(id, review.object, context.decode)).contents?.target,
      containers: await containersOf(base.caller, context),
    };
  const write = {
    ...base,
    stamps,
    old: { ...old, stamps: stored.stamps ?? stamps },
    details: details || undefined,
  };
  const { finding } = await passGate({ ...write, verb: 'update' }, subject, context);
  return [...(finding ? [finding] : []), ...unreadable(subject, fresh.cause)];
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
  const subject = { review, id, record, policy };
  if (mode === 'off') return { mode, findings: [] };
  if (review.operation === 'CREATE') return { mode, findings: await reviewCreate(subject, context) };
  if (review.old) {
    // Helm reports only the refusal of its last write, and not even that for an install.
    return { mode, findings: await reviewUpdate(subject, review.old, context), swallowed: true };
  }
  const { finding } = await passGate({ ...baseWrite(subject), verb: 'delete' }, subject, context);
  return { mode, findings: finding ? [finding] : [] };
}
