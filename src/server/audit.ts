import type { Logger } from 'pino';
import type { Audit } from '../findings/finding.js';
import { printable } from '../findings/messages.js';
import { describeObject, FIELD_MANAGER } from '../helm/object.js';
import { releaseKey } from '../helm/record.js';
import type { Events } from '../cluster/events.js';
import type { Metrics } from './metrics.js';
import { linesIn } from '../admission/respond.js';

const ROUTINE = new Set(['ObjectAdopted', 'AdoptionPreview', 'Probe']);

export function auditTo(log: Logger, metrics: Metrics, events: Events): Audit {
  return (finding, { mode, subject, user, dryRun }) => {
    const { code } = finding;
    const message = linesIn(mode, finding, Date.now()).join(' ');
    const warning = !ROUTINE.has(code);
    log[warning ? 'warn' : 'info'](
      { code, mode, object: describeObject(subject), user, dryRun: dryRun || undefined },
      message,
    );
    metrics.findings.inc({ code, mode });
    if (dryRun || code === 'GuardUnavailable' || code === 'InternalError') return;

    // A refused uninstall is refused again at each of its objects, and a storm at each revision.
    const repeats =
      code === 'ReleaseBusy' ||
      code === 'OperationSuperseded' ||
      code === 'ReleaseProtected' ||
      code === 'RevisionStorm';
    const key = repeats
      ? `${releaseKey(finding.release)}/${'refused' in finding ? finding.refused : ''}`
      : `${subject.uid ?? ''}${message.replace(/\d+[smhd]\b/g, '')}`;
    // The Event of a Namespace goes into that namespace, where its users look.
    const namespace = subject.kind === 'Namespace' && subject.uid ? subject.name : subject.namespace;
    events.record({
      subject: { ...subject, namespace },
      reason: code,
      message,
      actor: printable(user ?? FIELD_MANAGER),
      warning,
      key: `${namespace}/${key}/${user}/${mode}`,
    });
  };
}
