import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Result {
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** A command that has been started. Awaiting it gives its result, whatever its exit code. */
export type Command = Promise<Result> & { child: ChildProcess; stderr: () => string };

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  cwd?: string;
}

const children = new Set<ChildProcess>();

function track(child: ChildProcess): ChildProcess {
  children.add(child);
  return child.once('exit', () => children.delete(child));
}

export function killChildren(): void {
  for (const child of children) child.kill('SIGKILL');
}
process.once('exit', killChildren);

/** Lets a script's exit handlers run when it is interrupted. */
export function exitOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => process.exit(130));
}

export function run(file: string, args: string[], { input, ...options }: RunOptions = {}): Command {
  const child = track(spawn(file, args, options));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name]!.setEncoding('utf8').on('data', (text) => (output[name] += text));
  // A command may end without reading its input.
  child.stdin!.on('error', () => undefined).end(input);
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  return Object.assign(ended, { child, stderr: () => output.stderr });
}

/** The standard output of a command that must succeed. */
export async function ok(command: Command): Promise<string> {
  const { code, signal, stdout, stderr } = await command;
  if (code !== 0)
    throw new Error(`${command.child.spawnargs.join(' ')}: ${code ?? signal}\n${stderr}${stdout}`);
  return stdout;
}

function killTree(pid: number): void {
  try {
    // Stopping the parent first keeps it from cleaning up after its children.
    process.kill(pid, 'SIGSTOP');
    const found = spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' }).stdout;
    for (const child of found.match(/\d+/g) ?? []) killTree(Number(child));
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

/** Kills a command and everything that it started, as a cancelled job is. */
export async function vanish(job: Command): Promise<void> {
  killTree(job.child.pid!);
  await job;
}

export function daemon(file: string, args: string[], log: string, env: NodeJS.ProcessEnv = {}): ChildProcess {
  const output = openSync(log, 'a');
  const child = track(spawn(file, args, { env, stdio: ['ignore', output, output] }));
  closeSync(output);
  return child;
}

export async function stop(child: ChildProcess | undefined, signal: NodeJS.Signals = 'SIGKILL') {
  if (!child || !children.has(child)) return;
  child.kill(signal);
  await once(child, 'exit');
}

/** Polls until `probe` gives something. Errors count as "not yet". */
export async function until<T>(what: string, probe: () => Promise<T> | T, timeout = 60_000) {
  const deadline = Date.now() + timeout;
  for (let cause: unknown; ; await sleep(40)) {
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
  }
}

const handedOut = new Set<number>();

/** A port below the ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = 15_000 + Math.floor(Math.random() * 17_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const server = createServer().listen(port, '127.0.0.1');
    if (await once(server, 'listening').catch(() => false)) {
      await once(server.close(), 'close');
      return port;
    }
  }
}
