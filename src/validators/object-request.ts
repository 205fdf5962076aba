import type { LockRefusal } from '../lock/decision.js';
import { isLate, type ObjectRequest, type Sender } from '../lock/object-requests.js';
import { keyOfRequest, timesRefused } from '../lock/refused-once.js';
import { judgeLateRequest } from './late-request.js';
import { judgeRemoval, NONE_AFFECTED, type ObjectKept } from './object-removal.js';

export type ObjectDecision =
  /** An operation that may be running explains the request. */
  | { outcome: 'explained'; sender: Sender }
  | { outcome: 'harmless' }
  /** `senders` are the runs that this refusal counts for. It is `certain` if no other run could be the sender. */
  | {
      outcome: 'refuse';
      finding: LockRefusal | ObjectKept;
      senders: [Sender, ...Sender[]];
      certain: boolean;
    };

/** Decides a request for an object from the runs that could have sent it, the likeliest first. */
export function judgeObjectRequest(
  request: ObjectRequest,
  senders: Sender[],
  affected = NONE_AFFECTED,
): ObjectDecision {
  const objections = senders.map((sender) => ({
    sender,
    finding:
      (isLate(sender) ? judgeLateRequest(request, sender) : undefined) ??
      judgeRemoval(request, sender, affected),
  }));
  // A job that uninstalls right after its upgrade has failed must not pass for that upgrade's clean-up.
  const isProtected = senders.some(
    ({ run, times }) => run.protection && timesRefused(run, keyOfRequest(request)) < times,
  );
  const explains = (sender: Sender): boolean =>
    !isLate(sender) && !(isProtected && sender.run.state === 'cleaning');
  const explained = objections.find(({ sender, finding }) => explains(sender) && !finding);
  if (explained) return { outcome: 'explained', sender: explained.sender };

  // Helm does not repeat a refused request, so a run that has had its refusal is not the sender. Only a write
  // that names Helm, and that a known manifest lists, can be nobody else's.
  const isHelms = ({ own }: Sender, { once }: { code: string; once?: boolean }): boolean =>
    once === false && own !== undefined && request.ref.namespace !== undefined;
  const [first, ...rest] = objections.filter(
    ({ sender, finding }) =>
      finding && (isHelms(sender, finding) || timesRefused(sender.run, keyOfRequest(request)) < sender.times),
  );
  if (!first?.finding) return { outcome: 'harmless' };
  // A run that is known to be alive will send the request too, so it keeps its own refusal.
  const maybeDead = rest
    .map(({ sender }) => sender)
    .filter(({ run }) => !request.fromHelm && (run.state === 'fenced' || run.state === 'suspended'));
  return {
    outcome: 'refuse',
    finding: first.finding,
    senders: [first.sender, ...maybeDead],
    certain: !rest.length,
  };
}
