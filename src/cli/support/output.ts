import { styleText } from 'node:util';
import { printable } from '../../findings/messages.js';

export const FINE = 0;
export const FINDINGS = 1;
export const COULD_NOT_RUN = 2;

export type Colour = 'green' | 'yellow' | 'red';
export type Cell = string | { text: string; colour?: Colour };

function paint(text: string, colour: Colour | undefined, stream: NodeJS.WriteStream): string {
  return colour && stream.isTTY && !process.env.NO_COLOR
    ? styleText(colour, text, { validateStream: false })
    : text;
}

export function print(lines: string[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

export function printTable(
  header: string[],
  rows: Cell[][],
  stream: NodeJS.WriteStream = process.stdout,
): void {
  const cells = [header, ...rows].map((row) =>
    row.map((cell) =>
      typeof cell === 'string' ? { text: printable(cell) } : { ...cell, text: printable(cell.text) },
    ),
  );
  const widths = header.map((_, column) =>
    cells.reduce((max, row) => Math.max(max, row[column]?.text.length ?? 0), 0),
  );
  const line = (row: Exclude<Cell, string>[]): string =>
    row
      .map(
        ({ text, colour }, column) =>
          paint(text, colour, stream) + ' '.repeat((widths[column] ?? 0) - text.length),
      )
      .join('  ');
  stream.write(cells.map((row) => `${line(row).trimEnd()}\n`).join(''));
}

/** Shows on a terminal what is being done, for as long as it takes. */
export async function withProgress<T>(text: string, work: Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY) return work;
  stderr.write(`${printable(text)}...`);
  return work.finally(() => stderr.write('\r\u001B[K'));
}
