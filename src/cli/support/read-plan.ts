import type { Contents } from '../../helm/contents.js';
import type { ReleaseId, Revision } from '../../helm/record.js';
import type { Records } from '../../cluster/records.js';
import type { FlagTable } from './helm-args.js';
import { flagsOf } from './helm.js';
import { driverInUse } from './invocation.js';
import type { Input } from './manifest-input.js';
import { headsOf } from './open-operation.js';
import { planOf, type Past, type Plan } from './plan.js';

/** A plan, and the records that it was made from. */
export interface Planned extends Plan {
  history?: { id: ReleaseId; head: Revision };
  /** What an upgrade starts from. */
  current?: Contents;
  /** The flags of `helm upgrade`, if there is a Helm to ask. */
  upgradeFlags?: FlagTable;
}

async function readPast(
  records: Records,
  id: ReleaseId,
  head: Revision,
): Promise<Past & { current?: Contents }> {
  const { deployed } = records.history(id, head);
  const [latest, current] = await Promise.all([
    records.contents(id, head),
    records.contents(id, deployed ?? head),
  ]);
  // Helm believes the payload, whatever someone has done to the label.
  const status = latest?.status ?? head.status;
  const last = [...(records.index.get(id)?.revisions.values() ?? [])]
    .toSorted((a, b) => (String(a.revision) < String(b.revision) ? -1 : 1))
    .at(-1);
  const lastByName = last?.revision === head.revision ? status : last?.status;
  return {
    status,
    lastByName,
    hasDeployed: Boolean(deployed),
    headServerSide: latest?.applyMethod === 'ssa',
    currentServerSide: current?.applyMethod === 'ssa',
    current,
  };
}

/** Asks the release's records and the Helm in use how the input would be applied. */
export async function readPlan({ cluster, release, rendered }: Input): Promise<Planned> {
  const histories = headsOf(release.name, cluster);
  const driver = driverInUse() ?? 'secrets';
  const history = histories.find(({ id }) => id.driver === driver) ?? histories[0];
  const [past, upgradeFlags] = await Promise.all([
    history && readPast(cluster.records, history.id, history.head),
    flagsOf('upgrade').catch(() => undefined),
  ]);
  const plan = planOf(past ?? {}, rendered?.flags ?? [], upgradeFlags?.has('--server-side'));
  return { ...plan, history, current: plan.upgrades ? past?.current : undefined, upgradeFlags };
}
