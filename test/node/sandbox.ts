import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { userInfo } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { daemon, ok, run } from '../harness/processes.js';

/** The sandbox's own files, in memory. Its root may not be able to read the checkout. */
export const WORK = '/mnt';
const DEBIAN = `${WORK}/debian`;
const LIBRARIES = `lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
const ENV = {
  HOME: WORK,
  PATH: [DEBIAN, '']
    .flatMap((root) => ['usr/sbin', 'usr/bin', 'sbin', 'bin'].map((folder) => `${root}/${folder}`))
    .join(':'),
  XTABLES_LIBDIR: `${DEBIAN}/usr/${LIBRARIES}/xtables`,
};
/** Our image runs as user 65532. */
const USERS = 65_536;

/** Starts a shell in new namespaces. It waits for input, so it ends with this process, however that ends. */
async function hold([file, ...args]: string[]) {
  const child = spawn(file!, [...args, 'bash', '--norc', '-c', 'echo; read'], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]);
  if (child.exitCode !== null) throw new Error(`${file} failed. Does this machine allow user namespaces?`);
  return child;
}

/** The sandbox's root is a user with no rights on the host, also when the tests run as root. */
function mapUsers(pid: number): void {
  const { uid, username } = userInfo();
  for (const kind of ['uid', 'gid']) {
    if (uid === 0) {
      writeFileSync(`/proc/${pid}/${kind}_map`, `0 100000 ${USERS}`);
      continue;
    }
    const ranges = readFileSync(`/etc/sub${kind}`, 'utf8').split('\n');
    const first = ranges.find((line) => line.startsWith(`${username}:`))?.split(':')[1];
    if (!first) throw new Error(`/etc/sub${kind} has no range for ${username}. See docs/development.md.`);
    execFileSync(`new${kind}map`, [pid, 0, first, USERS].map(String));
  }
}

/** User, network, mount, PID, UTS and IPC namespaces. The network has no way out, and `stop` ends all inside. */
export class Sandbox {
  readonly #init: Awaited<ReturnType<typeof hold>>;
  readonly #pid: string;
  readonly #relays: Server[] = [];

  constructor(init: Awaited<ReturnType<typeof hold>>) {
    this.#init = init;
    this.#pid = execFileSync('pgrep', ['-P', String(init.pid)], { encoding: 'utf8' }).trim();
  }

  static async start(debian: string): Promise<Sandbox> {
    const users = await hold(['unshare', '--user']);
    mapUsers(users.pid!);
    const unshare = [
      'unshare',
      '--net',
      '--mount',
      '--uts',
      '--ipc',
      '--pid',
      '--fork',
      '--kill-child',
      '--mount-proc',
    ];
    const sandbox = new Sandbox(await hold(['nsenter', `-t${users.pid}`, '-U', ...unshare]));
    users.stdin.end();
    await sandbox.shell(
      `for folder in ${WORK} /var/lib /var/log /var/tmp; do mount -t tmpfs none $folder; done`,
    );
    await sandbox.copy(debian, ['.'], DEBIAN);
    // LD_LIBRARY_PATH would not do, since buildah starts itself again with an empty environment.
    await sandbox.shell(`ldconfig -X -C ${WORK}/ld.so.cache ${DEBIAN}/usr/${LIBRARIES} ${DEBIAN}/${LIBRARIES}
      mount --bind ${WORK}/ld.so.cache /etc/ld.so.cache`);
    return sandbox;
  }

  /** Runs a command in the sandbox's network, with the caller's own user and files. */
  get enterNetwork(): string[] {
    return ['nsenter', `-t${this.#pid}`, '-U', '-n', '--preserve-credentials'];
  }

  #asRoot(command: string[], network: 'own' | 'host' = 'own'): string[] {
    const env = Object.entries(ENV).map(([name, value]) => `${name}=${value}`);
    const namespaces = ['-U', '-m', '-p', '-u', '-i', ...(network === 'own' ? ['-n'] : [])];
    return [`-t${this.#pid}`, ...namespaces, 'env', '-i', ...env, ...command];
  }

  /** Runs a script as the sandbox's root. Only building images needs the host's network, for `npm ci`. */
  shell(script: string, options: { input?: string; network?: 'own' | 'host' } = {}): Promise<string> {
    const args = this.#asRoot(['bash', '--norc', '-euc', script], options.network);
    return ok(run('nsenter', args, { input: options.input }));
  }

  daemon(command: string[], log: string): void {
    daemon('nsenter', this.#asRoot(command), log, { PATH: process.env.PATH });
  }

  async write(path: string, content: string | object): Promise<void> {
    const input = typeof content === 'string' ? content : JSON.stringify(content);
    await this.shell(`mkdir -p "$(dirname '${path}')" && cat >'${path}'`, { input });
  }

  async copy(from: string, names: string[], to: string): Promise<void> {
    await this.shell(`mkdir -p '${to}'`);
    const pack = spawn('tar', ['-cC', from, '--mode=a+rX', ...names], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const args = this.#asRoot(['tar', '-xC', to, '--no-same-owner']);
    const unpack = spawn('nsenter', args, { stdio: [pack.stdout, 'ignore', 'inherit'] });
    const ends = await Promise.all([pack, unpack].map((child) => once(child, 'exit')));
    pack.stdout.destroy();
    if (ends.some(([code]) => code !== 0)) throw new Error(`could not copy ${from} into the sandbox`);
  }

  /** Passes connections to a port of our loopback on to the same port of the sandbox's. */
  async expose(port: number): Promise<void> {
    const relay = createServer({ noDelay: true }, (socket) => {
      const args = this.#asRoot(['busybox', 'nc', '127.0.0.1', String(port)]);
      const inside = spawn('nsenter', args, { stdio: ['pipe', 'pipe', 'ignore'] });
      // Either side may hang up at any time.
      for (const copied of [pipeline(socket, inside.stdin), pipeline(inside.stdout, socket)])
        copied.catch(() => undefined);
    });
    this.#relays.push(relay);
    await once(relay.listen(port, '127.0.0.1'), 'listening');
  }

  async stop(): Promise<void> {
    for (const relay of this.#relays) relay.close();
    this.#init.stdin.end();
    if (this.#init.exitCode === null && !this.#init.signalCode) await once(this.#init, 'exit');
  }
}
