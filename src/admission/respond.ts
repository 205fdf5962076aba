import { refuses, type Finding } from '../findings/finding.js';
import { linesOf } from '../findings/messages.js';
import type { Outcome } from './review.js';

export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  patchType?: 'JSONPatch';
  patch?: string;
}

/** The API server cuts every warning short once they pass 4,096 characters together. */
const MAX_WARNINGS = 30;

/** A finding as the client and the audit trail read it. Outside `enforce`, it says that it had no effect. */
export function linesIn(mode: Outcome['mode'], finding: Finding, now: number): string[] {
  const outcome = refuses(finding)
    ? 'the request went ahead'
    : (finding.code === 'ObjectAdopted' || finding.code === 'ObjectSkipped') && 'nothing was done';
  return linesOf(
    finding,
    now,
    outcome && mode !== 'enforce' ? `(${mode} mode, so ${outcome}; enforce would say) ` : '',
  );
}

/** `audit` mode is silent, but `unlock --fence` waits for its answer. */
function reachesClient(mode: Outcome['mode'], { code }: Finding): boolean {
  return mode !== 'audit' || code === 'FencesLifted';
}

/** The one place where findings and a mode become an answer. */
export function respond(
  uid: string,
  { findings, mode, patch, swallowed }: Outcome,
  now: number,
): AdmissionResponse {
  const response: AdmissionResponse = { uid, allowed: true };
  if (mode === 'off') return response;
  if (mode === 'enforce' && patch?.length) {
    response.patchType = 'JSONPatch';
    response.patch = Buffer.from(JSON.stringify(patch)).toString('base64');
  }
  if (!findings.length) return response;

  const refusal = mode === 'enforce' ? findings.find(refuses) : undefined;
  const warnings: string[] = [];
  const audit: Record<string, string> = { mode };
  for (const finding of findings) {
    const lines = linesIn(mode, finding, now);
    audit[finding.code] = [audit[finding.code], ...lines].filter(Boolean).join(' ');
    if (finding === refusal) {
      // Helm finishes an uninstall or a pruning only if it hears that the object is gone.
      const gone = finding.code === 'ObjectKept' && finding.answer === 'gone';
      const [code, reason] = gone ? [404, 'NotFound'] : [403, 'Forbidden'];
      response.allowed = false;
      response.status = { code, reason, message: lines.join('\n') };
    }
    if (reachesClient(mode, finding) && (finding !== refusal || swallowed))
      warnings.push(...lines.map((line) => line.trim()));
  }
  if (warnings.length > MAX_WARNINGS) {
    warnings.splice(
      MAX_WARNINGS,
      Infinity,
      `[helm-guard] ${warnings.length - MAX_WARNINGS} more lines are in the log.`,
    );
  }
  return { ...response, auditAnnotations: audit, warnings };
}
