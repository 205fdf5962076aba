import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, join, sep } from 'node:path';
import { parseHelmArgs, readFlagTable, type Flag, type FlagTable } from './helm-args.js';

export const MAX_MANIFEST_BYTES = 64 * 2 ** 20;

function isProgram(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  return !!stats?.isFile() && (stats.mode & 0o111) !== 0;
}

/** Helm sets HELM_BIN for its plugins. `helm-guard-helm` may itself be installed as `helm`, and must not call itself. */
export function findHelm(): string {
  const { HELM_BIN, PATH = '' } = process.env;
  const self = realpathSync(process.argv[1] ?? '.');
  if (basename(self) !== 'helm.js') return HELM_BIN || 'helm';
  const placesOf = (name: string): string[] =>
    name.includes(sep) ? [name] : PATH.split(delimiter).map((folder) => join(folder, name));
  const found = [HELM_BIN || 'helm', 'helm']
    .flatMap(placesOf)
    .find((file) => isProgram(file) && realpathSync(file) !== self);
  if (!found)
    throw new Error('there is no Helm on the PATH but this stand-in; install Helm, or set HELM_BIN');
  return found;
}

export function cannotStart(error: Error): Error {
  return new Error(`cannot start Helm (${error.message}); put it on the PATH, or set HELM_BIN`);
}

/** Runs Helm for its output. It has no terminal, so `token` stands in for a credential plugin that prompts. */
export function askHelm(args: string[], token?: string): Promise<string> {
  const env = { ...process.env, ...(token && { HELM_KUBETOKEN: token }) };
  return new Promise((resolve, reject) => {
    execFile(findHelm(), args, { env, maxBuffer: MAX_MANIFEST_BYTES }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.syscall) reject(cannotStart(error));
      else
        reject(new Error(`helm ${args[0]} failed: ${stderr.trim() || String(error.signal ?? error.code)}`));
    }).stdin?.end();
  });
}

export async function flagsOf(verb: string): Promise<FlagTable> {
  return readFlagTable(await askHelm([verb, '--help']));
}

/** Whether a flag takes a value, by Helm's own parser. Gives nothing for a flag that Helm rejects. */
function probeFlag(verb: string, name: string): Promise<boolean | undefined> {
  return askHelm([verb, '--help', name]).then(
    () => false,
    (error: Error) => error.message.includes('needs an argument') || undefined,
  );
}

/** Adds the flags in `args` that Helm accepts but leaves out of its help, such as `-v` and deprecated ones. */
export async function withHiddenFlags(listed: FlagTable, verb: string, args: string[]): Promise<FlagTable> {
  const table = new Map(listed);
  for (;;) {
    // Whether a flag takes a value decides how the rest is read, so they are settled from left to right.
    const name = parseHelmArgs(args, table).flags.find((flag) => !table.has(flag.name))?.name;
    const takesValue = name === undefined ? undefined : await probeFlag(verb, name);
    if (name === undefined || takesValue === undefined) return table;
    table.set(name, { name, takesValue });
  }
}

let scratch: string | undefined;
let files = 0;

/** Writes values where only this user can read them, until `removeScratch` or the end of the process. */
export function scratchFile(content: string | Buffer): string {
  if (!scratch) process.once('exit', removeScratch);
  scratch ??= mkdtempSync(join(tmpdir(), 'helm-guard-'));
  const path = join(scratch, String(++files));
  writeFileSync(path, content, { mode: 0o600 });
  return path;
}

export function removeScratch(): void {
  if (scratch) rmSync(scratch, { recursive: true, force: true });
}

/** Standard input and pipes can be read once, but Helm may run several times. */
export function withRereadableFiles(flags: Flag[]): Flag[] {
  const keep = (path: string): string => {
    if (path === '-' || path === '/dev/stdin') return scratchFile(readFileSync(0));
    const once = path.startsWith('/dev/fd/') || statSync(path, { throwIfNoEntry: false })?.isFIFO();
    return once ? scratchFile(readFileSync(path)) : path;
  };
  return flags.map(({ name, value }) => {
    if (value && name === '--values') return { name, value: value.replace(/[^,]+/g, keep) };
    return { name, value: name === '--set-file' ? value?.replace(/(?<==)[^,]+/g, keep) : value };
  });
}
