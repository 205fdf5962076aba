import { findListed, HOOK_ANNOTATION, type Contents, type Hook } from '../helm/contents.js';
import { hookRunsIn } from '../kube/examiner.js';
import { callerOf } from '../operations/caller.js';
import { fenceOn } from '../operations/lock.js';
import { refusalOn } from '../operations/refusal.js';
import { actingOn, barrier } from '../validators/object-removal.js';
import type { Context } from './context.js';
import { stop } from './object-delete.js';
import { CLEAN, isByHand, type Outcome, type Review } from './review.js';

function hookIn(contents: Contents | undefined, { ref, object }: Review): Hook | undefined {
  const { generateName } = object.metadata;
  if (generateName) return contents?.hooks.find((hook) => hook.generateName === generateName);
  return contents && findListed(contents.hooks, contents.target, ref);
}

/** A hook's create or delete. Hooks carry no ownership metadata, so the caller's locks say whose it is. */
export async function reviewHook(review: Review, context: Context): Promise<Outcome> {
  if (isByHand(review)) return CLEAN;
  const { id: callerId } = callerOf(review.user);
  const now = Date.now();
  // Only a delete hook can follow a refusal so closely that the cache may not have it.
  const deletes = /delete/i.test(review.object.metadata.annotations?.[HOOK_ANNOTATION] ?? '');
  if (!deletes && !context.leases.mirror.values().some(({ lock }) => fenceOn(lock, callerId, now)))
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
    if (!refusal || hookRunsIn(hook, 'uninstall')) return stop(finding, stored, review, context);
  }
  return CLEAN;
}
