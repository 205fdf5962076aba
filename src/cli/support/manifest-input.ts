import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { YOUR_FLAGS } from '../../findings/commands.js';
import { HOOK_ANNOTATION } from '../../helm/contents.js';
import { ManifestError, parseManifest, type ManifestObject } from '../../helm/manifest.js';
import type { Owner } from '../../helm/ownership.js';
import { messageOf } from '../../kube/client.js';
import { loadRecords, type CliContext } from './context.js';
import { parseHelmArgs, spell, type Flag } from './helm-args.js';
import { flagsOf, MAX_MANIFEST_BYTES, withHiddenFlags, withRereadableFiles } from './helm.js';
import { connect, requireReleaseName, type CommonOptions } from './options.js';
import { withProgress } from './output.js';
import { render } from './render.js';
import { isTargetFlag } from './target.js';

export type InputOptions = CommonOptions & { filename?: string[] };

/** A release and what it is about to be given. */
export interface Input {
  cluster: CliContext;
  release: Owner;
  objects: ManifestObject[];
  hooks: ManifestObject[];
  /** The arguments that name this input again, for a suggested command. */
  source: string[];
  /** The manifest as it was read. */
  text?: string;
  /** What Helm was given, if it made the manifest. */
  rendered?: { chart: string; flags: Flag[] };
}

/** What Helm prints ahead of a manifest when it pulls, updates dependencies or warns. */
const CHATTER =
  /^(\s*$|Pulled: |Digest: |WARNING: |Warning: |level=|[IWE]\d{4} |\w+\.go:\d+: |Hang tight |\.\.\.|Update Complete|Saving \d|Downloading |Deleting outdated|Getting updates|Dependency |Release ".*" )/;

/** Blanks what is not manifest, so that line numbers stay true. */
function withoutChatter(text: string): string {
  const blank = (part: string): string => part.replace(/[^\n]+/g, '');
  // `helm install --dry-run` puts the manifest between a summary and the notes.
  const manifest = /^MANIFEST:\r?$/m.exec(text);
  if (manifest) {
    const start = manifest.index + manifest[0].length;
    return blank(text.slice(0, start)) + text.slice(start).replace(/^NOTES:\r?$[^]*/m, '');
  }
  const lines = text.split('\n');
  for (let at = 0; at < lines.length && CHATTER.test(lines[at] ?? ''); at++) lines[at] = '';
  return lines.join('\n');
}

export function readManifest(text: string, origin: string): Pick<Input, 'objects' | 'hooks'> {
  try {
    const objects = parseManifest(withoutChatter(text));
    if (!objects.length) throw new Error(`${origin} holds no objects; did the command that made it fail?`);
    const named = objects.filter(({ metadata }) => metadata.name);
    const isHook = ({ metadata }: ManifestObject): boolean =>
      Boolean(metadata.annotations?.[HOOK_ANNOTATION]);
    return { objects: named.filter((object) => !isHook(object)), hooks: named.filter(isHook) };
  } catch (error) {
    throw error instanceof ManifestError ? new Error(`${origin}: ${error.message}`) : error;
  }
}

async function readFile(file: string): Promise<Pick<Input, 'objects' | 'hooks'> & { text: string }> {
  const origin = file === '-' ? 'standard input' : file;
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of (file === '-'
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > MAX_MANIFEST_BYTES)
        throw new Error(`it is over ${MAX_MANIFEST_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    const text = legacyHookDecode(Buffer.concat(chunks));
    return { text, ...readManifest(text, origin) };
  } catch (error) {
    if (messageOf(error).startsWith(origin)) throw error;
    throw new Error(`cannot read ${origin}: ${messageOf(error)}`, { cause: error });
  }
}

/** Flags that may hold secrets are not repeated in a suggested command, which could end in a CI log. */
export function chartSource(chart: string, given: Flag[]): string[] {
  // `suggest` adds the cluster and the identity.
  const flags = given.filter((flag) => !isTargetFlag(flag));
  const secret = flags.some(({ name }) => /^--(set|password)/.test(name));
  return [chart, ...(flags.length ? ['--', ...(secret ? [YOUR_FLAGS] : spell(flags))] : [])];
}

async function open(
  name: string,
  options: CommonOptions,
  flags?: Flag[],
): Promise<Pick<Input, 'cluster' | 'release'>> {
  const cluster = await connect(options, flags);
  const release = { namespace: cluster.namespace, name };
  if ((await loadRecords(cluster, release.namespace, name)).includes('secrets')) {
    throw new Error(`you may not list Secrets in ${release.namespace}, where the release's records are`);
  }
  return { cluster, release };
}

/** Reads `-f FILE`, or `CHART [-- helm flags]`. */
export async function readInput(name: string, chartArgs: string[], options: InputOptions): Promise<Input> {
  requireReleaseName(name);
  const { filename = [] } = options;
  if (!filename.length === !chartArgs.length) {
    throw new Error(
      "give the release, then either a chart or -f MANIFEST; Helm's own flags, such as -f values.yaml, go after --",
    );
  }
  if (filename.length) {
    const files = await Promise.all(filename.map(readFile));
    return {
      ...(await open(name, options)),
      objects: files.flatMap(({ objects }) => objects),
      hooks: files.flatMap(({ hooks }) => hooks),
      text: files.map(({ text }) => text).join('\n'),
      source: filename.flatMap((file) => ['-f', file]),
    };
  }
  const [known, ofUpgrade] = await Promise.all([flagsOf('template'), flagsOf('upgrade')]);
  const table = await withHiddenFlags(new Map([...known, ...ofUpgrade]), 'upgrade', chartArgs);
  const { words, flags } = parseHelmArgs(chartArgs, table);
  const [chart, extra] = words;
  const stray = flags.find((flag) => !table.has(flag.name))?.name ?? extra;
  if (!chart || stray)
    throw new Error(chart ? `Helm does not know the argument ${stray}` : 'the chart is missing');
  const { cluster, release } = await open(name, options, flags);
  const all = [...(options.target ?? []), ...withRereadableFiles(flags)];
  const text = await withProgress('Rendering', render(release, chart, all, known, cluster));
  return {
    cluster,
    release,
    ...readManifest(text, `the chart ${chart}`),
    text,
    rendered: { chart, flags: all },
    source: chartSource(chart, flags),
  };
}
