import { createInterface } from 'node:readline/promises';
import { guardCommand } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { messageOf } from '../kube/client.js';
import type { History } from '../cluster/record-index.js';
import { loadHistories, loadRecords, type CliContext } from './support/context.js';
import { connect, requireReleaseName, type CommonOptions } from './support/options.js';
import { FINDINGS, FINE, print, printJson, printTable, withProgress } from './support/output.js';
import { planRepair, type Step } from './support/repair-plan.js';

type RepairOptions = CommonOptions & { dryRun?: boolean; yes?: boolean };

interface Result extends Pick<Step, 'action' | 'detail'> {
  done: boolean;
  error?: string;
}

const COLOURS = { mend: 'green', delete: 'red', leave: 'yellow', cannot: 'red' } as const;

async function mayDelete(steps: Step[], { yes, output }: RepairOptions): Promise<boolean> {
  const count = steps.filter(({ action }) => action === 'delete').length;
  if (yes || !count || !process.stdin.isTTY || output === 'json') return yes ?? false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`Delete ${count} object(s)? [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

/** Shows a plan, and then carries it out. */
async function carryOut(steps: Step[], options: RepairOptions): Promise<Result[]> {
  if (options.output === 'table' && steps.length) {
    const rows = steps.map(({ action, detail }) => [{ text: action, colour: COLOURS[action] }, detail]);
    printTable(['ACTION', 'DETAIL'], rows);
  }
  const deletes = !options.dryRun && (await mayDelete(steps, options));
  const results: Result[] = [];
  for (const step of steps) {
    const result: Result = { action: step.action, detail: step.detail, done: false };
    const due = 'apply' in step && !options.dryRun && (step.action === 'mend' || deletes);
    if (due && !results.some(({ error }) => error)) {
      await step.apply().then(
        () => (result.done = true),
        (error: unknown) => (result.error = messageOf(error)),
      );
    }
    results.push(result);
  }
  return results;
}

async function repairHistory(
  history: History,
  options: RepairOptions,
  cluster: CliContext,
): Promise<Result[]> {
  const { steps, complete } = await withProgress('Planning', planRepair(history, cluster));
  const results = await carryOut(steps, options);
  if (complete || !results.every(({ done }) => done)) return results;
  // This brings `history` up to date.
  await loadRecords(cluster, history.id.namespace, history.id.name);
  return [...results, ...(await repairHistory(history, options, cluster))];
}

export async function repair(name: string, options: RepairOptions): Promise<number> {
  requireReleaseName(name);
  const cluster = await connect(options);
  const release = { namespace: cluster.namespace, name };
  const results: Result[] = [];
  for (const history of (await loadHistories(cluster, release.namespace, name)).histories)
    results.push(...(await repairHistory(history, options, cluster)));
  const open = results.filter(({ action, done }) => !done && action !== 'leave');
  if (options.output === 'json') printJson({ release, steps: results });
  else if (!results.length) print([`Nothing to repair in ${ownerKey(release)}.`]);
  else {
    print(['', `${results.filter(({ done }) => done).length} step(s) done, ${open.length} not done.`]);
    if (open.some(({ action }) => action === 'delete'))
      print(['To delete the leftovers:', `  ${cluster.suggest(guardCommand('repair', release, '--yes'))}`]);
  }
  const error = results.find((result) => result.error)?.error;
  if (error) throw new Error(error);
  return open.length ? FINDINGS : FINE;
}
