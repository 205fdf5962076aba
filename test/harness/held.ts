import { workload } from './objects.js';
import { ok, until, type Command, type Result } from './processes.js';
import type { Ref, Space, Use } from './space.js';

export function hookJob(release: string, event: string): Ref {
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: `${release}-${event}` } };
}

export async function endJob(space: Space, job: Ref, succeeded = true): Promise<void> {
  const now = new Date().toISOString();
  const { minor } = await space.client.api.call<{ minor: string }>('GET', '/version');
  // Kubernetes 1.30 refuses the condition that later versions require.
  const success = Number(minor) > 30 ? ['SuccessCriteriaMet', 'Complete'] : ['Complete'];
  const types = succeeded ? success : ['FailureTarget', 'Failed'];
  const conditions = types.map((type) => ({ type, status: 'True', reason: 'Test' }));
  const counts = succeeded ? { succeeded: 1, completionTime: now } : { failed: 1 };
  await space.patch(job, { status: { startTime: now, conditions, ...counts } }, '/status');
}

/** Waits until the Job of a hook exists and has not ended. */
export async function hookStarted(space: Space, release: string, event: string): Promise<Ref> {
  const job = hookJob(release, event);
  await until(`the ${event} hook of ${release}`, () => isRunning(space, job));
  return job;
}

async function isRunning(space: Space, job: Ref): Promise<boolean> {
  const found = await space.get<{ status: { conditions?: unknown } }>(job);
  return found !== undefined && !found.status.conditions;
}

/** A Helm operation that waits in a hook, so that a test can race it without sleeping. */
export class Held {
  readonly command: Command;
  readonly #space: Space;
  readonly #job: Ref;

  constructor(space: Space, job: Ref, command: Command) {
    this.#space = space;
    this.#job = job;
    this.command = command;
  }

  static async at(space: Space, release: string, event: string, command: Command): Promise<Held> {
    const job = hookJob(release, event);
    await until(`the ${event} hook`, () => command.child.exitCode !== null || isRunning(space, job));
    if (command.child.exitCode !== null) throw new Error(`Helm ended before its hook: ${command.stderr()}`);
    return new Held(space, job, command);
  }

  endHook(succeeded = true): Promise<void> {
    return endJob(this.#space, this.#job, succeeded);
  }

  async finish(succeeded = true): Promise<Result> {
    await this.endHook(succeeded);
    return this.command;
  }

  /** Helm dies, and its hook runs on. */
  async kill(): Promise<void> {
    this.command.child.kill('SIGKILL');
    await this.command;
  }

  /** Helm dies, and nothing of it runs on. */
  async abandon(): Promise<void> {
    await this.kill();
    await this.endHook();
  }

  /** Helm hangs, and its hook ends meanwhile. */
  async freeze(hookSucceeds = true): Promise<void> {
    this.command.child.kill('SIGSTOP');
    await this.endHook(hookSucceeds);
  }

  thaw(): Command {
    this.command.child.kill('SIGCONT');
    return this.command;
  }
}

/** Starts alice's operation, which stops in the hook of this event. */
export function heldAt(
  space: Space,
  event: string,
  start: (use: Use) => Command,
  use: Use = {},
): Promise<Held> {
  return Held.at(space, 'web', event, start({ user: 'alice', ...use }));
}

/** Starts alice's upgrade to the marker `held`, which stops in its hook. */
export async function heldUpgrade(space: Space, release = 'web', use = {}, values = {}): Promise<Held> {
  const command = space.upgrade(
    release,
    { marker: 'held', hooks: ['pre-upgrade'], ...values },
    { user: 'alice', ...use },
  );
  return Held.at(space, release, 'pre-upgrade', command);
}

/** Where nothing guards, leaves revisions 2 and 3 deployed. The objects are those of 2, which was applied last. */
export async function race(space: Space, marker = 'held'): Promise<void> {
  const objects = [workload('Deployment', 'app')];
  await ok(space.install('web', { objects }));
  const upgrade = await heldUpgrade(space, 'web', {}, { marker, objects });
  await ok(space.helm(['rollback', 'web', '1']));
  await upgrade.finish();
}
