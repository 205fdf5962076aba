import { setTimeout as sleep } from 'node:timers/promises';
import { guardCommand } from '../../findings/commands.js';
import { ownerKey } from '../../helm/ownership.js';
import { operationOf, type Operation, type ReleaseId } from '../../helm/record.js';
import type { CliContext } from './context.js';
import { describeOperation, openOperation } from './open-operation.js';
import { print } from './output.js';

const POLL = 500;
const JUDGE_EVERY = 10_000;
/** The webhook recovers a dead operation well within this, unless it is absent or must leave it. */
const RECOVERY_TIME = 30_000;

export function say(text: string): void {
  print([`helm-guard: ${text}`], process.stderr);
}

/** Waits until the release has no open operation, and says whom it waits for. False if it gave up. */
export async function waitForRelease(
  id: ReleaseId,
  operation: Operation,
  deadline: number,
  cluster: CliContext,
): Promise<boolean> {
  let [told, judged, deadSince] = ['', 0, Infinity];
  for (
    let head = await cluster.records.listHead(id);
    head;
    head = await cluster.records.head(id, head.revision)
  ) {
    if (!operationOf(head.status)) break;
    const now = Date.now();
    if (told !== head.uid || now - judged >= JUDGE_EVERY || now >= deadline) {
      const open = await openOperation(id, head, cluster);
      // A rollback and an uninstall get past a dead operation's record by themselves.
      if (!open || (open.verdict.dead && (operation === 'rollback' || operation === 'uninstall'))) break;
      deadSince = open.verdict.dead ? Math.min(deadSince, now) : Infinity;
      if (now >= deadline || now - deadSince >= RECOVERY_TIME) {
        say(`gave up waiting for ${describeOperation(open)}.`);
        const unlock = guardCommand('unlock', id, '--force');
        say(`if it is dead: ${cluster.suggest(unlock)}`);
        return false;
      }
      if (told !== head.uid) say(`${ownerKey(id)} is busy; waiting for ${describeOperation(open)}.`);
      [told, judged] = [head.uid, now];
    }
    // Jobs that wait together should not all start together.
    await sleep(POLL * (0.5 + Math.random()));
  }
  return true;
}
