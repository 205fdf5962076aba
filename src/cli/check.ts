import { inWorkingOrder } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { ignoring } from '../kube/client.js';
import { probe } from '../cluster/dry-runs.js';
import { checkChart, checkDropped } from './support/check-deletions.js';
import { checkObjects } from './support/check-objects.js';
import { checkProtection } from './support/check-protection.js';
import { countsOf, remarksOf, reportOn, type Checked } from './support/check-summary.js';
import { readInput, type Input, type InputOptions } from './support/manifest-input.js';
import { overflows, readNextRecord } from './support/next-record.js';
import { openOperationsOf } from './support/open-operation.js';
import { COULD_NOT_RUN, FINDINGS, FINE, print, printJson, withProgress } from './support/output.js';
import { readPlan } from './support/read-plan.js';
import { suggestFixes, printChecked, stopsHelm, toJson } from './support/report.js';

/** Asks the webhook itself. A caller who may not do that is answered from the namespace's policy. */
async function isEnforcing({ cluster, release: { namespace } }: Input): Promise<boolean> {
  try {
    return (await probe(cluster.kube, namespace)) === 'enforce';
  } catch {
    const policy = await cluster.policies.live(namespace).catch(ignoring(403));
    const { mode } = policy ?? cluster.policies.cached(namespace);
    return cluster.configurations?.length !== 0 && mode === 'enforce';
  }
}

async function gather(input: Input): Promise<Checked> {
  const { release, cluster } = input;
  let answer: Promise<boolean> | undefined;
  const enforcing = (): Promise<boolean> => (answer ??= isEnforcing(input));
  const plan = await readPlan(input);
  const [objects, dropped, [open], record, protection] = await Promise.all([
    checkObjects(input, { ...plan, enforcing }),
    checkDropped(input, plan, enforcing),
    openOperationsOf(release.name, cluster),
    readNextRecord(input, plan.upgradeFlags),
    checkProtection(
      plan.history?.id ?? { ...release, driver: 'secrets' },
      plan.upgrades ? 'upgrade' : 'install',
      cluster,
    ),
  ]);
  const replaced = await checkChart(input, plan, record.chart);
  return {
    release,
    plan,
    objects,
    dropped,
    open,
    protection,
    replaced: replaced && { ...replaced, refused: await enforcing() },
    record: { ...record, overflows: overflows(record, process.env.HELM_DRIVER) },
  };
}

export async function check(name: string, chartArgs: string[], options: InputOptions): Promise<number> {
  const input = await readInput(name, chartArgs, options);
  const checked = await withProgress('Checking', gather(input));
  const { release, plan, objects, dropped, open, record } = checked;
  const fixesFor = suggestFixes(objects, input);
  const remarks = remarksOf(checked, input.cluster.suggest);
  const blocked = objects.some(stopsHelm) || remarks.some((remark) => remark.stopsHelm);

  if (options.output === 'json') {
    printJson({
      release,
      command: plan.verb,
      commands: plan.accepted,
      serverSide: plan.serverSide ?? null,
      operation: open && reportOn(open, input.cluster.suggest),
      record,
      remarks,
      objects: objects.map((object) => ({ ...toJson(object), fix: fixesFor(object) })),
      dropped: dropped.map(({ ref, ...fate }) => ({ ...ref, ...fate })),
    });
  } else {
    printChecked(objects, dropped);
    const fixes = inWorkingOrder([...remarks.flatMap(({ fix }) => fix), ...objects.flatMap(fixesFor)]);
    const summary = [...remarks.map(({ detail }) => detail), ...countsOf(objects)];
    print(['', ...(summary.length ? summary : [`Nothing stands in the way of ${ownerKey(release)}.`])]);
    if (fixes.length)
      print([blocked ? 'To mend:' : 'To remove leftovers:', ...fixes.map((fix) => `  ${fix}`)]);
  }
  if (objects.some((object) => object.unchecked)) return COULD_NOT_RUN;
  return blocked ? FINDINGS : FINE;
}
