import { command } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { loadRecords, type Visit } from '../kube/visit.js';
import { epitaph } from '../operations/recover.js';
import {
  describeOperation,
  headsOf,
  openOperationsOf,
  type OpenOperation,
} from './support/open-operation.js';
import { clusterFlags, connect, requireReleaseName, type CommonOptions } from './support/options.js';
import { FINDINGS, FINE, print, printJson } from './support/output.js';

export interface Unlocking {
  result: 'free' | 'unlocked' | 'released' | 'alive';
  message: string;
}

/** Fails an open head. The webhook, if it is there, sees an explicit takeover and fences the holder. */
export async function endOperation(
  open: OpenOperation,
  reason: string,
  { records }: Visit,
): Promise<Unlocking> {
  const { id, head, holder, steward } = open;
  if (steward) {
    await records.requestUnlock(id, head.revision);
    return {
      result: 'released',
      message: `The lock of ${ownerKey(id)} is released. Its record is left to ${steward}, which manages it.`,
    };
  }
  if (!(await records.setStatus(id, head, 'failed', epitaph(holder, reason)))) {
    return {
      result: 'alive',
      message: `Revision ${head.revision} of ${ownerKey(id)} changed meanwhile, so it was left. Try again.`,
    };
  }
  return {
    result: 'unlocked',
    message: `Revision ${head.revision} of ${ownerKey(id)} is now failed: ${reason}.`,
  };
}

export async function unlock(name: string, options: CommonOptions & { force?: boolean }): Promise<number> {
  requireReleaseName(name);
  const cluster = await connect(options);
  const release = { namespace: cluster.namespace, name };
  const hidden = await loadRecords(cluster, release.namespace, name);
  if (!headsOf(name, cluster).length) {
    throw new Error(
      hidden.length
        ? `you may not list ${hidden.join(' or ')} in ${release.namespace}`
        : `there is no release ${ownerKey(release)}`,
    );
  }
  const [open] = await openOperationsOf(name, cluster);
  let outcome: Unlocking = { result: 'free', message: `${ownerKey(release)} has no open operation.` };
  if (open && (open.verdict.dead || options.force)) {
    outcome = await endOperation(
      open,
      open.verdict.dead ? open.verdict.reason : 'an unlock was requested',
      cluster,
    );
  } else if (open) {
    const force = command(
      'helm-guard',
      'unlock',
      name,
      '-n',
      release.namespace,
      ...clusterFlags(options, '--context'),
      '--force',
    );
    outcome = {
      result: 'alive',
      message: `${ownerKey(release)} shows life: ${describeOperation(open)}.\nIf you know that it is dead: ${force}`,
    };
  }
  if (options.output === 'json')
    printJson({ release, revision: open?.head.revision, verdict: open?.verdict, ...outcome });
  else print(outcome.message.split('\n'));
  return outcome.result === 'alive' ? FINDINGS : FINE;
}
