import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { OperationLog } from '../findings/finding.js';
import { releaseKey } from '../helm/record.js';

/** Writes one line when an operation starts and one when it ends. */
export function operationLogTo(log: Logger): OperationLog {
  // The API server may have one write reviewed several times.
  const recent = new LRUCache<string, true>({ max: 1000 });
  return ({ release, revision, operation, outcome, attempt, chart, chartVersion, caller }) => {
    const key = [releaseKey(release), revision, operation, outcome, attempt].join(' ');
    if (recent.has(key)) return;
    recent.set(key, true);
    const { namespace, name } = release;
    const pod = caller?.pod && `${caller.pod.namespace}/${caller.pod.name}`;
    log.info(
      {
        namespace,
        release: name,
        revision,
        operation,
        outcome,
        chart,
        chartVersion,
        user: caller?.user.username,
        pod,
      },
      outcome === 'started' ? 'operation started' : 'operation ended',
    );
  };
}
