import type { Plan, Verb } from './actors.js';
import { sleep, upTo } from './clock.js';
import type { HelmClient } from './helm-client.js';
import { isPending, render, stamp, type Chart, type Release } from './release.js';

export interface Command {
  verb: Verb | 'test';
  release: string;
  chart: Chart;
  /** The time between reading the history and acting on it. */
  renders?: number;
  /** The step that goes wrong: a hook, or the wait for the objects. An automatic clean-up goes well. */
  fails?: 'pre' | 'wait' | 'post';
  atomic?: boolean;
  cleanupOnFail?: boolean;
  keepHistory?: boolean;
  historyMax?: number;
  wait?: boolean;
}

function withStatus(release: Release, status: string, description = release.description): Release {
  return Object.assign(release, { status, description });
}

function without(names: string[], others: string[]): string[] {
  return names.filter((name) => !others.includes(name));
}

/** Helm 3's commands, write for write. Where a result is not looked at, Helm ignores that failure. */
export class Helm {
  readonly #client: HelmClient;
  readonly #command: Command;
  readonly #value: string;

  /** `value` goes into every object that this run renders. */
  constructor(client: HelmClient, command: Command, value: string) {
    this.#client = client;
    this.#command = command;
    this.#value = value;
  }

  async run(): Promise<void> {
    const command = this.#command;
    const history = await this.#client.history();
    await sleep(command.renders ?? 0);
    const head = history.at(-1);
    // An upgrade is run with --install, which also replaces a release that was uninstalled.
    if (
      command.verb === 'install' ||
      (command.verb === 'upgrade' && (!head || head.status === 'uninstalled'))
    )
      return this.#install(history);
    if (!head) return;
    if (command.verb === 'upgrade') return this.#upgrade(history, head);
    if (command.verb === 'uninstall') return this.#uninstall(history, command);
    if (command.verb === 'rollback') return this.#rollback(head, history.at(-2) ?? head, command);
    await this.#client.runHooks(head, 'test', command.fails !== undefined);
    await this.#client.updateRecord(head);
  }

  #render(revision: number, status: string, description: string, firstDeployed?: string): Release {
    const { release: name, chart } = this.#command;
    const lastDeployed = stamp();
    const times = { firstDeployed: firstDeployed ?? lastDeployed, lastDeployed, deleted: '' };
    return { name, revision, status, description, ...times, ...render(name, chart, this.#value) };
  }

  async #waitForObjects({ wait, atomic, fails }: Partial<Command>): Promise<boolean> {
    if (wait || atomic || fails === 'wait') await sleep(upTo(4000));
    return fails !== 'wait';
  }

  async #install(history: Release[]): Promise<void> {
    const client = this.#client;
    const { fails, atomic } = this.#command;
    const replaces = history.length > 0;
    const replaceable = ['uninstalled', 'failed'].includes(history.at(-1)?.status ?? '');
    if (replaces && !replaceable) return;
    const release = this.#render(1, 'pending-install', 'Initial install underway');
    const adopted = await client.existing(release.objects);
    const last = replaces ? (await client.history()).at(-1) : undefined;
    if (last) {
      release.revision = last.revision + 1;
      if (last.status !== 'failed' && !(await client.updateRecord(withStatus(last, 'superseded')))) return;
    }
    if (!(await client.createRecord({ verb: 'install', release, deletes: [] }))) return;

    const succeeded =
      (await client.runHooks(release, 'pre-install', fails === 'pre')) &&
      (await (adopted.length ? client.apply(release, adopted, []) : client.createObjects(release))) &&
      (await this.#waitForObjects(this.#command)) &&
      (await client.runHooks(release, 'post-install', fails === 'post'));
    if (succeeded) await client.updateRecord(withStatus(release, 'deployed', 'Install complete'));
    else if (atomic) await this.#uninstall(await client.history(), {});
    else await client.updateRecord(withStatus(release, 'failed', 'Install failed'));
  }

  async #upgrade(history: Release[], head: Release): Promise<void> {
    const client = this.#client;
    const { fails, historyMax } = this.#command;
    const fallback = ['failed', 'superseded'].includes(head.status) ? head : undefined;
    const current = history.findLast(({ status }) => status === 'deployed') ?? fallback;
    if (isPending(head.status) || !current) return;
    const release = this.#render(
      head.revision + 1,
      'pending-upgrade',
      'Preparing upgrade',
      current.firstDeployed,
    );
    const known = [...current.objects, ...(await client.existing(without(release.objects, current.objects)))];
    const plan: Plan = { verb: 'upgrade', release, deletes: without(known, release.objects) };
    if (!(await client.createRecord(plan, historyMax))) return;

    const created: string[] = [];
    if (!(await client.runHooks(release, 'pre-upgrade', fails === 'pre')))
      return this.#failUpgrade(release, []);
    if (!(await client.apply(release, known, created)) || !(await this.#waitForObjects(this.#command))) {
      await client.updateRecord(current);
      return this.#failUpgrade(release, created);
    }
    if (!(await client.runHooks(release, 'post-upgrade', fails === 'post')))
      return this.#failUpgrade(release, created);
    await client.updateRecord(withStatus(current, 'superseded'));
    await client.updateRecord(withStatus(release, 'deployed', 'Upgrade complete'));
  }

  async #failUpgrade(release: Release, created: string[]): Promise<void> {
    const client = this.#client;
    const { cleanupOnFail, atomic } = this.#command;
    await client.updateRecord(withStatus(release, 'failed', 'Upgrade failed'));
    if ((cleanupOnFail && !(await client.deleteObjects(created))) || !atomic) return;
    const history = await client.history();
    const good = history.findLast(({ status }) => status === 'deployed' || status === 'superseded');
    if (good) await this.#rollback(history.at(-1) ?? good, good, { wait: true });
  }

  async #rollback(current: Release, target: Release, flags: Partial<Command>): Promise<void> {
    const client = this.#client;
    const release: Release = {
      ...structuredClone(target),
      revision: current.revision + 1,
      status: 'pending-rollback',
      description: `Rollback to ${target.revision}`,
      firstDeployed: current.firstDeployed,
      lastDeployed: stamp(),
      deleted: '',
    };
    const plan: Plan = { verb: 'rollback', release, deletes: without(current.objects, release.objects) };
    if (!(await client.createRecord(plan, flags.historyMax))) return;
    // A failed hook ends a rollback with its record still pending.
    if (!(await client.runHooks(release, 'pre-rollback', flags.fails === 'pre'))) return;
    const created: string[] = [];
    const applied = await client.apply(release, current.objects, created);
    if (!applied || !(await this.#waitForObjects(flags))) {
      await client.updateRecord(applied ? current : withStatus(current, 'superseded'));
      await client.updateRecord(withStatus(release, 'failed', 'Rollback failed'));
      if (!applied && flags.cleanupOnFail) await client.deleteObjects(created);
      return;
    }
    if (!(await client.runHooks(release, 'post-rollback', flags.fails === 'post'))) return;
    for (const old of await client.history())
      if (old.status === 'deployed') await client.updateRecord(withStatus(old, 'superseded'));
    await client.updateRecord(withStatus(release, 'deployed'));
  }

  async #uninstall(history: Release[], { fails, wait, keepHistory }: Partial<Command>): Promise<void> {
    const client = this.#client;
    const release = history.at(-1);
    if (!release) return;
    if (release.status !== 'uninstalled') {
      withStatus(release, 'uninstalling', 'Deletion in progress').deleted = stamp();
      const plan: Plan = { verb: 'uninstall', release, deletes: release.objects };
      if (!(await client.runHooks(release, 'pre-delete', fails === 'pre', plan))) return;
      await client.updateRecord(release, plan);
      if (!(await client.deleteObjects(release.objects))) return;
      if (wait) await sleep(upTo(4000)).then(() => client.waitUntilGone('configmaps', release.objects));
      await client.runHooks(release, 'post-delete', fails === 'post', plan);
      if (keepHistory)
        await client.updateRecord(withStatus(release, 'uninstalled', 'Uninstallation complete'));
    }
    for (const old of keepHistory ? [] : history)
      if ((await client.deleteRecord(old)).outcome !== 'stored') return;
  }
}
