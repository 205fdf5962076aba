import { operationOf, type Operation } from '../../../src/helm/record.js';
import type { Caller } from '../../../src/lock/caller.js';
import type { Clock } from './clock.js';
import type { Stored } from './store.js';

/** One Helm process, as it really is. The guard sees only its `caller`. */
export interface Process {
  name: string;
  caller: Caller;
  /** What it is in the middle of, since its first write was stored. */
  open?: { operation: Operation; revision: number };
  exited?: boolean;
  /** It has been silent for so long that it may rightly be taken for dead. */
  stalled?: boolean;
  /** It was taken for dead, or its uninstall was repeated. */
  displaced?: boolean;
}

/** Judges from what was really stored, and never looks at the lock. */
export class Referee {
  readonly processes: Process[] = [];
  readonly violations: string[] = [];
  readonly trace: string[] = [];
  /** What happened at least once, to show that the scenarios reach the hard cases. */
  readonly seen = new Set<string>();
  /** Helm acted on something that admission never ruled on, so only the unlocking is still promised. */
  bypassed = false;
  /** A `superseded` write failed for no fault of the guard's, which leaves two deployed in plain Helm too. */
  supersedeLost = false;
  readonly #clock: Clock;
  readonly #start: number;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#start = clock.now;
  }

  log(text: string): void {
    this.trace.push(`${this.#clock.now - this.#start} ${text}`);
  }

  violate(text: string): void {
    this.log(`VIOLATION ${text}`);
    this.violations.push(text);
  }

  takenForDead(): void {
    for (const process of this.processes.filter((p) => p.stalled && p.open && !p.exited)) {
      process.displaced = true;
      this.seen.add('wrong guess');
    }
  }

  /** `process` does something that needs the release to itself. */
  acts(process: Process, what: string, uninstalls: boolean, revision?: number): void {
    for (const other of this.processes) {
      if (other === process || !other.open || other.exited || other.displaced || this.bypassed) continue;
      if (uninstalls && other.open.operation === 'uninstall') continue;
      if ((revision ?? other.open.revision) === other.open.revision)
        this.violate(`${process.name} ${what} during the ${other.open.operation} of ${other.name}`);
    }
  }

  stored(process: Process, revision: number, old: Stored | undefined, status: string | undefined): void {
    const operation = operationOf(status);
    if (status === undefined) {
      this.acts(process, `deleted v${revision}`, true, revision);
      // Once the record is gone, any uninstall of it is over.
      for (const other of this.processes) if (other.open?.revision === revision) other.open = undefined;
    } else if (operation && (status !== old?.status || operation === 'uninstall')) {
      // Under one credential, admission cannot tell this from the clean-up of `install --atomic`.
      for (const other of operation === 'uninstall' ? this.processes : []) {
        const twin = other !== process && other.caller.id === process.caller.id;
        if (twin && other.open?.operation === 'install' && !other.exited) this.bypassed = true;
      }
      this.acts(process, `began its ${operation}`, operation === 'uninstall');
      if (operation === 'uninstall' && process.open?.operation !== operation) this.#repeatUninstall(process);
      process.open = { operation, revision };
    } else if (!operation) {
      if (status !== old?.status) {
        const scope = status === 'deployed' ? undefined : revision;
        this.acts(process, `made v${revision} ${status}`, status === 'uninstalled', scope);
      }
      if (process.open?.revision === revision) process.open = undefined;
    }
  }

  /** Repeating an uninstall is an explicit takeover, and either of the two may end it. */
  #repeatUninstall(process: Process): void {
    for (const other of this.processes) {
      if (other.open?.operation === 'uninstall' && !other.exited) other.displaced = process.displaced = true;
    }
  }
}
