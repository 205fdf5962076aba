import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cannotStart, findHelm } from './helm.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** We passed a signal on. */
  interrupted: boolean;
  /** Its standard error, from the first line that `holdFrom` matched. */
  held: string;
}

/**
 * Nothing can catch SIGKILL, so a shell waits for our end of a pipe to close and then kills Helm. It would otherwise
 * run on with no heartbeat. Gives the function that dismisses the shell.
 */
function killWithUs(pid: number): () => void {
  const shell = spawn('/bin/sh', ['-c', 'read _; kill -9 "$0"', String(pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // Where there is no shell, Helm runs without this.
  shell.on('error', () => undefined);
  return () => shell.kill('SIGKILL');
}

/** Runs Helm on our own terminal, and passes signals on to it. */
export async function supervise(args: string[], holdFrom?: RegExp): Promise<Ending> {
  const child = spawn(findHelm(), args, { stdio: ['inherit', 'inherit', holdFrom ? 'pipe' : 'inherit'] });
  if (holdFrom && child.pid) child.once('exit', killWithUs(child.pid));
  let [held, line] = ['', ''];
  let interrupted = false;
  if (child.stderr) {
    // A credential plugin's prompt ends in no newline, so text is passed on as it comes.
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      for (const piece of text.split(/(?<=\n)/)) {
        line = line.endsWith('\n') ? piece : line + piece;
        if (held || holdFrom?.test(line)) held += piece;
        else process.stderr.write(piece);
      }
    });
    // A plugin that outlives a killed Helm would keep the pipe open.
    child.once('exit', () => setTimeout(() => child.stderr?.destroy(), 1000).unref());
  }
  const forward = (signal: NodeJS.Signals): void => void (interrupted = child.kill(signal) || interrupted);
  for (const signal of SIGNALS) process.on(signal, forward);
  try {
    const [code, signal] = (await once(child, 'close')) as [Ending['code'], Ending['signal']];
    return { code, signal, interrupted, held };
  } catch (error) {
    throw cannotStart(error as Error);
  } finally {
    for (const signal of SIGNALS) process.off(signal, forward);
  }
}
