import { elapsed } from './clock.js';

/** What happened in one scenario. */
export class Trace {
  readonly lines: string[] = [];
  /** The kinds of broken promise, in order. Later ones are often effects of the first. */
  readonly violations: string[] = [];
  /** What happened at least once, to show that the scenarios reach the hard cases. */
  readonly seen = new Set<string>();

  log(text: string): void {
    this.lines.push(`${(elapsed() / 1000).toFixed(3).padStart(9)} ${text}`);
  }

  note(event: string, detail?: string): void {
    this.seen.add(event);
    this.log(detail ? `(${event}: ${detail})` : `(${event})`);
  }

  violate(kind: string, detail: string): void {
    this.violations.push(kind);
    this.log(`VIOLATION ${kind}: ${detail}`);
  }
}
