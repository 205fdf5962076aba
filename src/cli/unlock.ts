import { randomUUID } from 'node:crypto';
import { guardCommand } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { LIFT_FENCES_ANNOTATION } from '../helm/record.js';
import type { History } from '../cluster/record-index.js';
import { loadHistories, type CliContext } from './support/context.js';
import {
  describeOperation,
  openOperationsOf,
  unlockOperation,
  type OpenOperation,
  type Unlocking,
} from './support/open-operation.js';
import { connect, requireReleaseName, type CommonOptions } from './support/options.js';
import { FINDINGS, FINE, print, printJson } from './support/output.js';

type UnlockOptions = CommonOptions & { force?: boolean; fence?: boolean };

/** Only the webhook may change a lock, so the request goes to it as an annotation on the latest record. */
async function liftFences({ id, head: { revision } }: History, { records }: CliContext): Promise<Unlocking> {
  let answer: string | undefined;
  await records.annotate(id, { revision }, { [LIFT_FENCES_ANNOTATION]: randomUUID() }, (warning) => {
    answer ??= /\[helm-guard:FencesLifted\] (.*)"$/.exec(warning)?.[1];
  });
  await records.annotate(id, { revision }, { [LIFT_FENCES_ANNOTATION]: null });
  if (!answer)
    throw new Error(`helm-guard did not confirm it; it must be running, and the mode must not be off`);
  return { result: 'lifted', message: answer };
}

function unlockIfDead(
  open: OpenOperation,
  force: boolean,
  cluster: CliContext,
): Unlocking | Promise<Unlocking> {
  if (open.verdict.dead || force) return unlockOperation(open, cluster);
  const { id } = open;
  const forced = cluster.suggest(guardCommand('unlock', id, '--force'));
  return {
    result: 'alive',
    message: `${ownerKey(id)} shows life: ${describeOperation(open)}.\nIf you know that it is dead: ${forced}`,
  };
}

export async function unlock(name: string, options: UnlockOptions): Promise<number> {
  requireReleaseName(name);
  const cluster = await connect(options);
  const release = { namespace: cluster.namespace, name };
  const [history] = (await loadHistories(cluster, release.namespace, name)).histories;
  const [open] = options.fence ? [] : await openOperationsOf(name, cluster);
  let outcome: Unlocking = { result: 'free', message: `${ownerKey(release)} has no open operation.` };
  if (options.fence && history) outcome = await liftFences(history, cluster);
  else if (open) outcome = await unlockIfDead(open, options.force ?? false, cluster);
  if (options.output === 'json')
    printJson({ release, revision: open?.head.revision, verdict: open?.verdict, ...outcome });
  else print(outcome.message.split('\n'));
  return outcome.result === 'alive' || outcome.result === 'released' ? FINDINGS : FINE;
}
