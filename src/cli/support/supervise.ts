import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cannotStart, HELM } from './helm.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** We passed a signal on. */
  interrupted: boolean;
  /** Its standard error, from the first line that `holdFrom` matched. */
  held: string;
}

/** Runs Helm on our own terminal, and passes signals on to it. */
export async function supervise(args: string[], holdFrom?: RegExp): Promise<Ending> {
  const child = spawn(HELM, args, { stdio: ['inherit', 'inherit', holdFrom ? 'pipe' : 'inherit'] });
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
