import type { Space } from '../harness/space.js';
import { valuesOf } from './chart.js';
import type { Cluster } from './cluster.js';
import type { Run } from './run.js';
import type { Command } from './scenario.js';
import { isStored, refusalOf } from './write.js';

/** What `helm-guard check` said just before an install or upgrade. */
export interface Forecast {
  /** It exited with 0, and named the command among those that work. */
  passes: boolean;
  /** Named as in `State`. */
  deleted: string[];
  said: string;
}

interface Report {
  commands?: Record<string, boolean>;
  dropped?: { kind: string; name: string; status: string }[];
}

export async function forecast({ chart }: Cluster, space: Space, command: Command): Promise<Forecast> {
  const { id, verb, release, major, args, contents } = command;
  const { code, stdout, stderr } = await space.client.cli(
    major,
    ['check', release, chart, '-n', space.name, '-o', 'json', '--', '-f', '-', ...args],
    { input: JSON.stringify(valuesOf(release, id, contents!)) },
  );
  const { commands = {}, dropped = [] }: Report = JSON.parse(stdout || '{}');
  const name = [verb, ...args.filter((arg) => arg === '--install' || arg === '--replace')].join(' ');
  return {
    passes: code === 0 && commands[name] !== false,
    deleted: dropped.flatMap((o) => (o.status === 'deleted' ? `${o.kind.toLowerCase()}s/${o.name}` : [])),
    said: `exit ${code} ${(stdout || stderr).replace(/\s+/g, ' ')}`,
  };
}

/**
 * Compares a forecast with what Helm then did. `disturbed` says that other steps ran while Helm was paused.
 * The answer starts with `agrees`, `DISAGREES` or `not judged`.
 */
export function judgeForecast({ passes, deleted }: Forecast, run: Run, disturbed: boolean): string {
  const { result, writes, command } = run;
  const completed = result?.code === 0;
  if (!passes) {
    if (completed) return 'DISAGREES: check objected, and Helm completed';
    const ended = result && !result.signal;
    return ended ? 'agrees: check objected, and Helm failed' : 'not judged: Helm was killed';
  }
  if (completed) {
    const gone = writes.filter((w) => w.method === 'DELETE' && w.target === 'object' && isStored(w));
    const same = String(gone.map(({ name }) => name).toSorted()) === String(deleted.toSorted());
    if (same) return `agrees: Helm completed${deleted.length ? ', and deleted what check listed' : ''}`;
    return disturbed ? 'not judged: another step interfered' : 'DISAGREES: Helm deleted other objects';
  }
  if (!result || result.signal) return 'not judged: Helm was killed';
  // What the API server rejects as invalid, a dry run would have shown.
  if (writes.some(({ answer }) => answer.code === 422)) return 'DISAGREES: check passed an invalid object';
  if (writes.some(({ name }) => name === `jobs/${command.release}-${command.failingHook}`))
    return 'not judged: a hook failed';
  if (disturbed) return 'not judged: another step interfered';
  const refusal = writes.map(refusalOf).find(Boolean);
  return `DISAGREES: check passed, and Helm ${refusal ? `was refused with ${refusal.code}` : 'failed'}`;
}
