import { findHook, hookRunsIn } from '../helm/contents.js';
import { lateRefusal, type LockRefusal } from '../lock/decision.js';
import { hookEventsOf, timesListed, type ObjectRequest, type Sender } from '../lock/object-requests.js';
import { roleOf } from '../lock/roles.js';
import { holderOf } from '../lock/state.js';

function doesHarm(request: ObjectRequest, sender: Sender): boolean {
  const { run, lock, release, head, headContents, deployed } = sender;
  if (request.verb === 'delete' && hookEventsOf(request.metadata)) {
    // Deleting a hook harms only the operation that is using it.
    const [holder, hook] = [holderOf(lock), findHook(headContents, request.ref)];
    return !!holder && !!hook?.started && hookRunsIn(hook, holder.operation);
  }
  if (request.verb === 'create' || roleOf(run) === 'refused') return true;
  if (!head || head.status === 'uninstalled') return false;
  return (
    !!timesListed(headContents, release, request) || (!!deployed && !!timesListed(deployed, release, request))
  );
}

/** A run that was overtaken or refused may create nothing, and may not touch what the release now lists. */
export function judgeLateRequest(request: ObjectRequest, sender: Sender): LockRefusal | undefined {
  if (!doesHarm(request, sender)) return undefined;
  // Helm writes no object outside an operation, but `helm test` creates hooks.
  const once = !request.fromHelm || (hookEventsOf(request.metadata)?.includes('test') ?? false);
  return { ...lateRefusal(sender.id, sender.run, sender.lock), once };
}
