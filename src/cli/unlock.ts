import { command } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { loadRecords } from './support/context.js';
import { FORCED } from '../liveness/verdict.js';
import {
  describeOperation,
  endOperation,
  headsOf,
  openOperationsOf,
  type Unlocking,
} from './support/open-operation.js';
import { connect, requireReleaseName, type CommonOptions } from './support/options.js';
import { FINDINGS, FINE, print, printJson } from './support/output.js';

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
    outcome = await endOperation(open, open.verdict.dead ? open.verdict.reason : FORCED.reason, cluster);
  } else if (open) {
    const force = cluster.suggest(command('helm-guard', 'unlock', name, '-n', release.namespace, '--force'));
    outcome = {
      result: 'alive',
      message: `${ownerKey(release)} shows life: ${describeOperation(open)}.\nIf you know that it is dead: ${force}`,
    };
  }
  if (options.output === 'json')
    printJson({ release, revision: open?.head.revision, verdict: open?.verdict, ...outcome });
  else print(outcome.message.split('\n'));
  return outcome.result === 'free' || outcome.result === 'unlocked' ? FINE : FINDINGS;
}
