import { findListed, HOOK_ANNOTATION, hookRunsIn, type Contents, type Hook } from '../helm/contents.js';
import { accessOf } from '../cluster/access.js';
import { callerOf } from '../lock/caller.js';
import { fenceOn, phaseOf } from '../lock/state.js';
import { blockerOf, refusalOn } from '../lock/refusal.js';
import { actingOn, barrier } from '../validators/object-removal.js';
import type { Context } from './context.js';
import { stop } from './object-delete.js';
import { CLEAN, isByHand, type Outcome, type Review } from './review.js';

function hookIn(contents: Contents | undefined, { ref, object }: Review): Hook | undefined {
  const { generateName } = object.metadata;
  if (generateName) return contents?.hooks.find((hook) => hook.generateName === generateName);
  return contents && findListed(contents.hooks, contents.target, ref);
}

/** An uninstall deletes a hook's last run before it writes any record, and another operation may be using it. */
async function reviewHookInUse(review: Review, callerId: string, context: Context): Promise<Outcome> {
  const { leases, records, policies, liveness, kube } = context;
  const events = review.object.metadata.annotations?.[HOOK_ANNOTATION]?.toLowerCase() ?? '';
  for (const {
    id,
    lock: { holder },
  } of leases.store.values()) {
    if (!holder?.caller || holder.caller.id === callerId || !events.includes(holder.operation)) continue;
    const head = await records.head(id, holder.revision);
    if (
      !head ||
      phaseOf(holder, head, Date.now()) !== 'open' ||
      !hookIn(await records.contents(id, head), review)
    )
      continue;
    // A hand-made record must not shield objects that are beyond its author's reach.
    if (!(await accessOf(kube, holder.caller.user)('delete', review.kind, review.ref))) continue;
    const { mode, staleAfter } = policies.cached(id.namespace);
    const { verdict } = await liveness.check(id, holder, head, staleAfter);
    if (verdict.dead) continue;
    const blocker = blockerOf(holder);
    return {
      mode,
      findings: [{ code: 'ReleaseBusy', release: id, refused: 'uninstall', blocker, life: verdict.reason }],
    };
  }
  return CLEAN;
}

/** A hook's create or delete. Hooks carry no ownership metadata, so the caller's locks say whose it is. */
export async function reviewHook(review: Review, context: Context): Promise<Outcome> {
  if (isByHand(review)) return CLEAN;
  const { id: callerId } = callerOf(review.user);
  const now = Date.now();
  // Only a delete hook can follow a refusal so closely that the cache may not have it.
  const deletes = /delete/i.test(review.object.metadata.annotations?.[HOOK_ANNOTATION] ?? '');
  if (!deletes && !context.leases.store.values().some(({ lock }) => fenceOn(lock, callerId, now)))
    return CLEAN;

  for (const stored of await context.leases.involving(callerId)) {
    const { id, lock } = stored;
    const finding = barrier(id, lock, callerId, now);
    if (!finding) continue;
    const refusal = refusalOn(lock, callerId, now);
    const hook = hookIn(
      await context.records.contents(id, (refusal ?? fenceOn(lock, callerId, now))?.revision),
      review,
    );
    const acting = actingOn(lock, callerId, now);
    if (!hook || (acting && hookRunsIn(hook, acting.operation))) continue;
    // A displaced Helm runs no tests, so those come from a person with the same identity.
    const barred = refusal ? hookRunsIn(hook, 'uninstall') : hook.events.some((event) => event !== 'test');
    if (barred) return stop(finding, stored, review, context);
  }
  return deletes && review.operation === 'DELETE' ? reviewHookInUse(review, callerId, context) : CLEAN;
}
