import { randomUUID } from 'node:crypto';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { inWorkingOrder } from '../findings/commands.js';
import { attemptOf } from '../helm/payload.js';
import { operationOf, type ReleaseId } from '../helm/record.js';
import { messageOf } from '../kube/client.js';
import { loadRecords, type CliContext } from './support/context.js';
import { isSet, spell, type Flag } from './support/helm-args.js';
import { flagsOf, removeScratch, withRereadableFiles } from './support/helm.js';
import { readInvocation, type Invocation } from './support/invocation.js';
import { chartSource, readManifest } from './support/manifest-input.js';
import { endOperation, openOperation } from './support/open-operation.js';
import { connect, type CommonOptions } from './support/options.js';
import { FINDINGS, print } from './support/output.js';
import { render } from './support/render.js';
import { suggestFixes, needsAdoption, printObjects } from './support/report.js';
import { supervise, type Ending } from './support/supervise.js';
import { checkObjects } from './support/check-objects.js';
import { waitForRelease, say } from './support/wait-for-release.js';

type RunOptions = CommonOptions & { maxWait: number; check: boolean };

/** On the records that our Helm writes, so that we never unlock another job's operation. */
const RUN_LABEL = 'helm-guard.io/run';
/** Helm lost a race before it changed anything. */
const LOST_RACE = /\[helm-guard:ReleaseBusy\]|another operation .* is in progress|release: already exists/;
const LOST_INSTALL_RACE = new RegExp(`${LOST_RACE.source}|cannot re-?use a name`);
const ALREADY_BEGUN = /original (upgrade|install) error/;

/** Says whether Helm may go ahead. A check that cannot run leaves the word to Helm. */
async function passesCheck(
  { chart, flags, releases: [name] }: Invocation,
  source: string[],
  cluster: CliContext,
): Promise<boolean> {
  if (!chart || !name) return true;
  const release = { namespace: cluster.namespace, name };
  try {
    const [known] = await Promise.all([flagsOf('template'), loadRecords(cluster, release.namespace, name)]);
    const manifest = readManifest(await render(release, chart, flags, known, cluster), `the chart ${chart}`);
    const input = { cluster, release, ...manifest, source };
    const takes = isSet(flags, '--take-ownership');
    // Whether the webhook lets a takeover through depends on the mode, so that is left to it.
    const blocked = (await checkObjects(input)).filter(
      (object) => object.immutable.length || (!takes && needsAdoption(object)),
    );
    if (!blocked.length) return true;
    printObjects(blocked, process.stderr);
    const fixes = inWorkingOrder(blocked.flatMap(suggestFixes(blocked, input)));
    print(['', 'Helm was not run. To mend:', ...fixes.map((fix) => `  ${fix}`)], process.stderr);
    return false;
  } catch (error) {
    say(`the check for conflicts could not run: ${messageOf(error).split('\n')[0]}`);
    return true;
  }
}

/** Ends the operation that our Helm left open, if it left one. */
async function cleanUp(
  id: ReleaseId,
  { operation }: Invocation,
  runId: string,
  started: number,
  cluster: CliContext,
): Promise<void> {
  const ended = Date.now();
  const head = await cluster.records.listHead(id);
  const opened = head && operationOf(head.status) && (await cluster.records.open(id, head));
  if (!head || !opened || !opened.contents) return;
  // Helm stamps an attempt by this machine's clock. Only installs and upgrades take labels.
  const stamped = Date.parse(attemptOf(head.status, opened.contents.stamps));
  const labelled = operation === 'install' || operation === 'upgrade';
  const ours = labelled ? opened.labels[RUN_LABEL] === runId : operationOf(head.status) === operation;
  const open = ours && stamped >= started && stamped <= ended && (await openOperation(id, head, cluster));
  if (!open) return;
  if (open.verdict.cause === 'hook')
    say(`a hook is still running, so revision ${head.revision} stays locked for now.`);
  else say((await endOperation(open, 'its Helm process ended', cluster)).message);
}

/** Ends as Helm did. */
function passOn({ code, signal, held }: Ending): number {
  process.stderr.write(held);
  removeScratch();
  if (signal) process.kill(process.pid, signal);
  return code ?? 128 + (signal ? constants.signals[signal] : 0);
}

/** Runs Helm once its releases are free, and again for as long as another job begins first. */
async function runInTurn(invocation: Invocation, maxWait: number, cluster: CliContext): Promise<number> {
  const { operation, driver, releases, chart, words, flags } = invocation;
  const ids = releases.map((name): ReleaseId => ({ driver, namespace: cluster.namespace, name }));
  const runId = randomUUID();
  const helmArgs = [...words, ...spell(flags), ...(chart ? [`--labels=${RUN_LABEL}=${runId}`] : [])];
  const deadline = Date.now() + maxWait;
  for (;;) {
    for (const id of ids) if (!(await waitForRelease(id, deadline, cluster))) return FINDINGS;
    const started = Date.now();
    const ending = await supervise(helmArgs, operation === 'upgrade' ? LOST_INSTALL_RACE : LOST_RACE);
    const lost = ending.code && ending.held && !ALREADY_BEGUN.test(ending.held);
    if (lost && !ending.interrupted && Date.now() < deadline) {
      say('another operation began first; trying again.');
      await sleep(100 + Math.random() * 400);
      continue;
    }
    for (const id of ending.code === 0 || lost ? [] : ids) {
      await cleanUp(id, invocation, runId, started, cluster).catch((error: unknown) =>
        say(`could not unlock: ${messageOf(error)}`),
      );
    }
    return passOn(ending);
  }
}

export async function run(args: string[], options: RunOptions): Promise<number> {
  const namespaceFlag = (namespace?: string): Flag[] =>
    namespace ? [{ name: '--namespace', value: namespace }] : [];
  const { target = [] } = options;
  const given = await readInvocation(args);
  if (!given)
    return passOn(await supervise([...spell([...target, ...namespaceFlag(options.namespace)]), ...args]));

  const cluster = await connect(options, given.flags);
  const flags = [...target, ...namespaceFlag(cluster.namespace), ...withRereadableFiles(given.flags)];
  const invocation = { ...given, flags };
  const source = chartSource(given.chart ?? '', given.flags);
  if (options.check && !(await passesCheck(invocation, source, cluster))) return FINDINGS;

  return runInTurn(invocation, options.maxWait, cluster);
}
