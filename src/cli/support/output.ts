import { styleText } from 'node:util';
import { printable } from '../../findings/messages.js';

export const FINE = 0;
export const FINDINGS = 1;
export const COULD_NOT_RUN = 2;

const GAP = '  ';
const MIN_LAST_COLUMN = 30;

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

/** Breaks text at spaces. A word that is longer than the width gets a line of its own. */
function wrap(text: string, width: number): string[] {
  if (text.length <= width) return text ? [text] : [];
  return text.match(new RegExp(`\\S(?:.{0,${Math.max(0, width - 2)}}\\S)?(?= |$)|\\S+`, 'g')) ?? [];
}

/** On a terminal, the last column is wrapped to fit. */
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
  const last = header.length - 1;
  const indent = widths.slice(0, last).reduce((sum, width) => sum + width + GAP.length, 0);
  const columns = stream.isTTY && stream.columns ? stream.columns : Infinity;
  // Where too little room is left beside the other columns, the last one goes below them.
  const below = columns - indent < Math.min(MIN_LAST_COLUMN, widths[last] ?? 0);
  const margin = below ? GAP + GAP : ' '.repeat(indent);
  const lines = (row: Exclude<Cell, string>[]): string[] => {
    const start = row
      .slice(0, last)
      .map(
        ({ text, colour }, column) =>
          paint(text, colour, stream) + ' '.repeat((widths[column] ?? 0) - text.length) + GAP,
      )
      .join('');
    const { text = '', colour } = row[last] ?? {};
    const parts = wrap(text, columns - margin.length).map((part) => paint(part, colour, stream));
    return [start + (below ? '' : (parts.shift() ?? '')), ...parts.map((part) => margin + part)];
  };
  stream.write(
    cells
      .flatMap(lines)
      .map((line) => `${line.trimEnd()}\n`)
      .join(''),
  );
}

/** Shows on a terminal what is being done, for as long as it takes. */
export async function withProgress<T>(text: string, work: Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY) return work;
  stderr.write(`${printable(text)}...`);
  return work.finally(() => stderr.write('\r\u001B[K'));
}
