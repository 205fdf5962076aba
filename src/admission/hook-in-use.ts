import { accessOf } from '../cluster/access.js';
import type { StoredLock } from '../cluster/leases.js';
import type { Records } from '../cluster/records.js';
import { situationOf } from '../cluster/situation.js';
import { findHook, hookRunsIn } from '../helm/contents.js';
import type { ReleaseId } from '../helm/record.js';
import { hookEventsOf, type ObjectRequest, type Sender } from '../lock/object-requests.js';
import { keyOfRequest, noteRefused, timesRefused } from '../lock/refused-once.js';
import { blockerOf, holderOf } from '../lock/state.js';
import type { Context } from './context.js';
import { CLEAN, type Outcome } from './review.js';
import type { Search } from './senders.js';

/** Whether another release in the namespace has this pre-delete hook, so that its uninstall could be the sender. */
export async function isSharedHook(
  id: ReleaseId,
  { ref, metadata }: ObjectRequest,
  records: Records,
): Promise<boolean> {
  if (!hookEventsOf(metadata)?.includes('pre-delete')) return false;
  return (await records.sameHookElsewhere(id, ref)).some(({ events }) => events.includes('pre-delete'));
}

async function reviewAgainst(id: ReleaseId, { review, request }: Search, context: Context): Promise<Outcome> {
  const { leases, records, policies, liveness, kube } = context;
  const [stored, now, key] = [await leases.read(id), Date.now(), keyOfRequest(request)];
  const head = await records.head(id, holderOf(stored.lock)?.revision);
  const holder = holderOf((await situationOf(records, stored, head, now)).lock);
  if (!head || !holder?.caller || holder.state !== 'holding' || timesRefused(holder, key)) return CLEAN;
  if (!findHook(await records.contents(id, head), request.ref)?.started) return CLEAN;
  // A hand-made record must not shield objects that are beyond its author's reach.
  if (!(await accessOf(kube, holder.caller.user)('delete', review.kind, review.ref))) return CLEAN;
  const { mode, staleAfter } = policies.cached(id.namespace);
  const { verdict } = await liveness.check(id, holder, head, staleAfter);
  if (verdict.dead || (await isSharedHook(id, request, records))) return CLEAN;
  if (mode === 'enforce')
    await Promise.allSettled([leases.amend(id, (lock) => noteRefused(lock, [holder], key))]);
  const facts = { release: id, blocker: blockerOf(holder), life: verdict.reason };
  return { mode, findings: [{ code: 'ReleaseBusy', refused: 'uninstall', ...facts, once: true }] };
}

/**
 * An uninstall deletes a hook's previous run before it writes any record, and the running operation may be
 * using that hook. A person's `kubectl delete` looks the same, so this is refused once.
 */
export async function reviewHookInUse(search: Search, senders: Sender[], context: Context): Promise<Outcome> {
  const events = hookEventsOf(search.request.metadata);
  if (!events?.includes('pre-delete')) return CLEAN;
  // An earlier refusal, for one of the caller's own runs, promised that the repeat would go through.
  if (senders.some(({ run }) => timesRefused(run, keyOfRequest(search.request)))) return CLEAN;
  const couldUse = ({ lock }: StoredLock): boolean => {
    const holder = holderOf(lock);
    const other = holder && holder.operation !== 'uninstall' && holder.caller?.id !== search.callerId;
    return !!other && hookRunsIn({ events }, holder.operation);
  };
  for (const { id } of context.leases.store.values().filter(couldUse)) {
    const outcome = await reviewAgainst(id, search, context);
    if (outcome !== CLEAN) return outcome;
  }
  return CLEAN;
}
