import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const TICKS = Number(execFileSync('getconf', ['CLK_TCK']));

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export function quantile(samples: number[], q: number): number {
  return samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(q * samples.length))]!;
}

export function median(samples: number[]): number {
  return quantile(samples, 0.5);
}

/** The CPU time of all of a process's threads so far, in milliseconds. */
export function cpuOf(pid: number | undefined): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return ((Number(fields[11]) + Number(fields[12])) * 1000) / TICKS;
}

/** Resident memory in MiB: now, or at its peak. */
export function memoryOf(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  return (
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024
  );
}

/** The sides take turns to go first. */
export function inTurn<T>(sides: T[], round: number): T[] {
  return round % 2 ? sides.toReversed() : sides;
}

export function row(...cells: (string | number)[]): void {
  const text = cells.map((cell) => (typeof cell === 'number' ? String(Number(cell.toPrecision(3))) : cell));
  console.log(`| ${text.join(' | ')} |`);
}

export function table(title: string, ...header: string[]): void {
  console.log(`\n${title}\n`);
  row(...header);
  row(...header.map(() => '---'));
}
