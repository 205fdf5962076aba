import { pino } from 'pino';
import { serve, type ServeOptions } from '../server/serve.js';

export async function serveUntilStopped(options: ServeOptions): Promise<void> {
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());
  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  await serve(options, log, stopping.signal);
  // Connections that are still open carry no review.
  process.exit();
}
