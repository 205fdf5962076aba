import { randomUUID } from 'node:crypto';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { inWorkingOrder, liftProtectionCommand } from '../findings/commands.js';
import { linesOf } from '../findings/messages.js';
import { HEARTBEAT_KEY, type ReleaseId, type Revision } from '../helm/record.js';
import { messageOf } from '../kube/client.js';
import { hasNeverDeployed } from '../cluster/never-deployed.js';
import { holdsData } from '../validators/chart-replaced.js';
import { loadRecords, type CliContext } from './support/context.js';
import { isSet, spell, type Flag } from './support/helm-args.js';
import { flagsOf, removeScratch, withRereadableFiles } from './support/helm.js';
import { checkProtection } from './support/check-protection.js';
import { mayI } from './support/identity.js';
import { isOwnRecord, RUN_LABEL, sendHeartbeats, type Job } from './support/own-record.js';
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

export type RunOptions = CommonOptions & { maxWait: number; check: boolean };

/** Helm lost a race before it changed anything. */
const LOST_RACE = /\[helm-guard:ReleaseBusy\]|another operation .* is in progress|release: already exists/;
const LOST_INSTALL_RACE = new RegExp(`${LOST_RACE.source}|cannot re-?use a name`);
const ALREADY_BEGUN = /original (upgrade|install) error/;

/** Says whether Helm may go ahead. If the check cannot run, Helm runs anyway. */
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
async function cleanUp(id: ReleaseId, job: Job, cluster: CliContext): Promise<void> {
  const head = await cluster.records.listHead(id);
  if (!head || !(await isOwnRecord(id, head, job, cluster))) return;
  const open = await openOperation(id, head, cluster);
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

/** Says why a release is protected, if it is, and whether that stops Helm. */
async function isProtected(
  id: ReleaseId,
  { operation, flags }: Invocation,
  cluster: CliContext,
): Promise<boolean> {
  const status = cluster.records.cachedHead(id)?.status ?? 'uninstalled';
  const installs = isSet(flags, '--install') && status === 'uninstalled';
  const found = await checkProtection(id, installs ? 'install' : operation, cluster);
  if (!found?.enforced) return false;
  const lift = cluster.suggest(liftProtectionCommand(id.namespace, found.protection));
  print(
    [...linesOf(found, Date.now()).slice(0, 1), `Helm was not run. To lift that: ${lift}`],
    process.stderr,
  );
  return true;
}

/** Whether an install may take the name from a failed one. An atomic install that fails deletes that one's objects. */
async function mayReplace(
  id: ReleaseId,
  head: Revision | undefined,
  { operation, flags }: Invocation,
  cluster: CliContext,
): Promise<boolean> {
  if (operation !== 'install' || !(await hasNeverDeployed(cluster.records, id, head))) return false;
  const atomic = isSet(flags, '--atomic') || isSet(flags, '--rollback-on-failure');
  if (!atomic || !(await cluster.records.contents(id, head))?.objects.some(holdsData)) return true;
  say(
    `a failed install holds the name ${id.name}, and may hold data that an atomic install would delete. Add --replace if you mean that.`,
  );
  return false;
}

/** Waits for the releases. Gives the flags to add for Helm, or nothing if it must not run. */
async function prepare(
  ids: ReleaseId[],
  invocation: Invocation,
  deadline: number,
  cluster: CliContext,
): Promise<string[] | undefined> {
  for (const id of ids) {
    if (!(await waitForRelease(id, invocation.operation, deadline, cluster))) return undefined;
    await loadRecords(cluster, id.namespace, id.name);
    if (await isProtected(id, invocation, cluster)) return undefined;
  }
  const [id] = ids;
  if (!id || !invocation.chart) return [];
  const head = await cluster.records.listHead(id);
  const [beats, replaces] = await Promise.all([
    mayI(cluster.kube, 'patch', { apiVersion: 'v1', plural: id.driver }, id.namespace),
    mayReplace(id, head, invocation, cluster),
  ]);
  if (!beats) say(`you may not patch ${id.driver} here, so no heartbeat is sent.`);
  if (replaces) say(`a failed install holds the name ${id.name}, so Helm gets --replace.`);
  return [
    ...(beats ? [`--labels=${HEARTBEAT_KEY}=${(head?.revision ?? 0) + 1}`] : []),
    ...(replaces ? ['--replace'] : []),
  ];
}

async function runOnce(args: string[], ids: ReleaseId[], job: Job, cluster: CliContext): Promise<Ending> {
  const ended = new AbortController();
  for (const id of ids) void sendHeartbeats(id, job, cluster, ended.signal);
  try {
    return await supervise(args, job.operation === 'upgrade' ? LOST_INSTALL_RACE : LOST_RACE);
  } finally {
    ended.abort();
  }
}

/** Runs Helm once its releases are free, and again for as long as another job begins first. */
async function runInTurn(invocation: Invocation, maxWait: number, cluster: CliContext): Promise<number> {
  const { operation, driver, releases, chart, words, flags } = invocation;
  const ids = releases.map((name): ReleaseId => ({ driver, namespace: cluster.namespace, name }));
  const runId = randomUUID();
  const helmArgs = [...words, ...spell(flags), ...(chart ? [`--labels=${RUN_LABEL}=${runId}`] : [])];
  const deadline = Date.now() + maxWait;
  for (;;) {
    const added = await prepare(ids, invocation, deadline, cluster).catch((error: unknown) => {
      say(`could not look at the release, so Helm runs at once: ${messageOf(error)}`);
      return [];
    });
    if (!added) return FINDINGS;
    const job = { id: runId, operation, started: Date.now() };
    const ending = await runOnce([...helmArgs, ...added], ids, job, cluster);
    const lost = ending.code && ending.held && !ALREADY_BEGUN.test(ending.held);
    if (lost && !ending.interrupted && Date.now() < deadline) {
      say('another operation began first; trying again.');
      await sleep(100 + Math.random() * 400);
      continue;
    }
    for (const id of ending.code === 0 || lost ? [] : ids) {
      await cleanUp(id, { ...job, ended: Date.now() }, cluster).catch((error: unknown) =>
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
  const cluster =
    given &&
    (await connect(options, given.flags).catch((error: unknown) =>
      say(`could not look at the release, so Helm runs at once: ${messageOf(error)}`),
    ));
  if (!given || !cluster)
    return passOn(await supervise([...spell([...target, ...namespaceFlag(options.namespace)]), ...args]));

  const flags = [...target, ...namespaceFlag(cluster.namespace), ...withRereadableFiles(given.flags)];
  const invocation = { ...given, flags };
  const source = chartSource(given.chart ?? '', given.flags);
  if (options.check && !(await passesCheck(invocation, source, cluster))) return FINDINGS;

  return runInTurn(invocation, options.maxWait, cluster);
}
