import { RECORD_LIMIT } from '../../helm/record.js';
import { chartOf, deflate, parsePayload, textOf, type Payload } from '../../helm/payload.js';
import { spell, type FlagTable } from './helm-args.js';
import { askHelm } from './helm.js';
import type { Input } from './manifest-input.js';

/** The record that Helm would write. */
export interface NextRecord {
  /** The chart's name, or empty if nothing gives it. */
  chart: string;
  bytes: number;
  /** The chart's files and values are counted, and not only the manifest. */
  complete: boolean;
}

const NOT_FOR_DRY_RUN = /^--(dry-run|output|debug|hide-secret|namespace|take-ownership|server-side|install)$/;
/**
 * Helm's dry run fails on a kind whose CRD is not installed yet. The last attempt drops the manifest through
 * the program `true`, which still gives the chart's files and the values.
 */
const ATTEMPTS = [['--dry-run=server'], ['--dry-run=client'], ['--dry-run=client', '--post-renderer=true']];

async function askDryRun({ release, rendered }: Input, known: FlagTable): Promise<Payload | undefined> {
  if (!rendered) return undefined;
  const flags = [
    ...spell(rendered.flags.filter(({ name }) => known.has(name) && !NOT_FOR_DRY_RUN.test(name))),
    ...(known.has('--take-ownership') ? ['--take-ownership'] : []),
    `--namespace=${release.namespace}`,
    '--install',
    '--disable-openapi-validation',
    '--output=json',
  ];
  const postRenders = rendered.flags.some(({ name }) => name === '--post-renderer');
  for (const attempt of postRenders ? ATTEMPTS.slice(0, -1) : ATTEMPTS) {
    const payload = await askHelm(['upgrade', ...flags, ...attempt, '--', release.name, rendered.chart])
      .then((output) => parsePayload(output.slice(output.search(/^\{/m))))
      .catch(() => undefined);
    if (payload) return payload;
  }
  return undefined;
}

/** Helm starts each document with a comment that gives its template's path, from the top chart down. */
function chartNamedIn(manifest: string): string {
  const names = new Set(Array.from(manifest.matchAll(/^# Source: ([^/\s]+)\//gm), ([, name = '']) => name));
  return names.size === 1 ? [...names].join('') : '';
}

/** Measures the release that Helm's own dry run prints. Without one, the manifest alone gives a lower bound. */
export async function readNextRecord(input: Input, upgradeFlags: FlagTable | undefined): Promise<NextRecord> {
  const { text = '' } = input;
  const payload = upgradeFlags && (await askDryRun(input, upgradeFlags));
  const manifest = textOf(payload?.manifest).trim() || text;
  return {
    chart: (payload && chartOf(payload).chart) || chartNamedIn(text),
    // The limit applies to a Secret's data once it is decoded, so both drivers count alike.
    bytes: deflate('configmaps', JSON.stringify({ ...payload, manifest })).length,
    complete: payload !== undefined,
  };
}

/** Helm's other drivers keep records outside the cluster. */
export function overflows({ bytes }: NextRecord, driver: string | undefined): boolean {
  return bytes > RECORD_LIMIT && driver !== 'sql' && driver !== 'memory';
}
