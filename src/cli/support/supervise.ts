import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { cannotStart, HELM } from './helm.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** We passed a signal on. */
  interrupted: boolean;
  /** Its standard error, from the first line that `holdFrom` matched. */
  held: string[];
}

/** Runs Helm on our own terminal, and passes signals on to it. */
export async function supervise(args: string[], holdFrom?: RegExp): Promise<Ending> {
  const child = spawn(HELM, args, { stdio: ['inherit', 'inherit', holdFrom ? 'pipe' : 'inherit'] });
  const held: string[] = [];
  let interrupted = false;
  if (child.stderr) {
    createInterface({ input: child.stderr }).on('line', (line) => {
      if (held.length || holdFrom?.test(line)) held.push(line);
      else process.stderr.write(`${line}\n`);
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
