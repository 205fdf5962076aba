import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { command } from '../../src/findings/commands.js';
import { Kube } from '../../src/kube/client.js';
import { Connection } from '../../src/kube/connection.js';
import { CLI } from '../harness/client.js';
import { heldUpgrade } from '../harness/held.js';
import { ok } from '../harness/processes.js';
import { CHART } from '../harness/space.js';
import { Terminal } from '../harness/terminal.js';
import { helmOf, MAJORS, ROOT } from '../harness/tools.js';
import { client, newSpace } from './shared.js';

const EXEC_API = 'client.authentication.k8s.io/v1';
const { server } = client.api.connection;
const admin = { token: client.tokenOf('admin') };

function printsCredential(token: string): string {
  return `echo '{"kind":"ExecCredential","apiVersion":"${EXEC_API}","status":{"token":"'${token}'"}}'`;
}

describe.concurrent.each(MAJORS)('identity on Helm %i', (major) => {
  it('does not unlock for a user whom Helm impersonates and who may not', async () => {
    const space = await newSpace(major);
    await ok(space.install('web'));
    await (await heldUpgrade(space)).kill();
    const env = { HELM_KUBEASUSER: 'nobody' };
    expect((await space.cli(['unlock', 'web', '--force'], { env })).code).toBe(2);
    expect((await space.cli(['unlock', 'web', '--force', '--kube-as-user', 'nobody'])).code).toBe(2);
    expect(await space.statuses('web')).toEqual(['deployed', 'pending-upgrade']);
    await ok(
      space.cli(['unlock', 'web', '--force'], { env: { ...env, HELM_KUBEASGROUPS: 'a,system:masters' } }),
    );
  });

  const masters = { as: 'someone', 'as-groups': ['system:masters'] };
  const ca = join(client.dir, 'ca.crt');
  const noCa = { 'certificate-authority': undefined };
  type Case = { allowed: boolean; user?: object; cluster?: object; env?: object; flags?: string };
  it.each<[string, Case]>([
    ['tokenFile', { allowed: true, user: { tokenFile: 'token' } }],
    ['tokenFile beside a token', { allowed: true, user: { token: 'stale', tokenFile: 'token' } }],
    ['as-groups', { allowed: true, user: { ...admin, ...masters } }],
    [
      'groups that replace as-groups',
      { allowed: false, user: { ...admin, ...masters }, env: { HELM_KUBEASGROUPS: 'a' } },
    ],
    [
      'a flag over its variable',
      {
        allowed: false,
        env: { HELM_KUBEASUSER: 'x', HELM_KUBEASGROUPS: 'system:masters' },
        flags: '--kube-as-group a',
      },
    ],
    ['an empty flag', { allowed: true, env: { HELM_KUBEASUSER: 'x' }, flags: '--kube-as-user=' }],
    ['a token', { allowed: true, user: { token: 'stale' }, env: { HELM_KUBETOKEN: admin.token } }],
    [
      'a token over a plugin',
      {
        allowed: true,
        user: { exec: { apiVersion: EXEC_API, command: 'false', interactiveMode: 'Never' } },
        env: { HELM_KUBETOKEN: admin.token },
      },
    ],
    [
      'no kubeconfig',
      {
        allowed: true,
        env: {
          KUBECONFIG: '/dev/null',
          HELM_KUBEAPISERVER: server.origin,
          HELM_KUBECAFILE: ca,
          HELM_KUBETOKEN: admin.token,
        },
      },
    ],
    [
      'skipped verification',
      { allowed: true, cluster: noCa, env: { HELM_KUBEINSECURE_SKIP_TLS_VERIFY: 'true' } },
    ],
    [
      'a word that is not true',
      { allowed: false, cluster: noCa, env: { HELM_KUBEINSECURE_SKIP_TLS_VERIFY: 'no' } },
    ],
    ['a wrong TLS name', { allowed: false, env: { HELM_KUBETLS_SERVER_NAME: 'other' } }],
  ])('agrees with Helm on %s', async (_, { allowed, user = admin, cluster, env, flags = '' }) => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    terminal.write('token', `${admin.token}\n`);
    const as = { env: { KUBECONFIG: terminal.kubeconfig(user, cluster), ...env } };
    const results = await Promise.all(
      ['helm list', `helm-guard check web ${command(CHART)} --`].map((line) =>
        terminal.paste(`cd / && ${line} -n ${space.name} ${flags}`, as),
      ),
    );
    expect(results).toMatchObject([{ code: allowed ? 0 : 1 }, { code: allowed ? 0 : 2 }]);
  });

  it('goes through HTTPS_PROXY when Helm does', async () => {
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url = '' }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(server.port), '127.0.0.1'), socket, () => undefined);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    try {
      const terminal = new Terminal(await newSpace(major));
      const HTTPS_PROXY = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
      // Go exempts only `localhost` itself and loopback addresses from the proxy.
      const outside = `api.localhost:${server.port}`;
      for (const [host, NO_PROXY, proxied] of [
        [outside, 'example.com', true],
        [server.host, '', false],
      ] as const) {
        const KUBECONFIG = terminal.kubeconfig(admin, {
          server: `https://${host}`,
          'tls-server-name': '127.0.0.1',
        });
        for (const line of ['helm list', 'helm-guard scan']) {
          await ok(terminal.paste(line, { env: { KUBECONFIG, HTTPS_PROXY, NO_PROXY } }));
          expect([line, NO_PROXY, tunnels.splice(0).includes(host)]).toEqual([line, NO_PROXY, proxied]);
        }
      }
    } finally {
      proxy.close();
    }
  });

  it('tells a credential plugin what Helm tells it', async () => {
    const terminal = new Terminal(await newSpace(major));
    terminal.write(
      'login',
      `#!/bin/sh\nprintf %s "$KUBERNETES_EXEC_INFO" > "$OUT"\n${printsCredential(admin.token)}`,
    );
    const env = [{ name: 'OUT', value: join(terminal.dir, 'info') }];
    const exec = {
      apiVersion: EXEC_API,
      command: './login',
      env,
      interactiveMode: 'IfAvailable',
      provideClusterInfo: true,
    };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
    const KUBECONFIG = terminal.kubeconfig({ exec }, { extensions });
    const told = async (line: string) => {
      await ok(terminal.paste(`rm -f info && cd / && ${line}`, { env: { KUBECONFIG } }));
      return JSON.parse(readFileSync(env[0]!.value, 'utf8'));
    };
    expect(await told('helm-guard scan')).toEqual(await told('helm list'));
  });

  it('lets a credential plugin prompt, once for itself and once for Helm', async () => {
    const space = await newSpace(major);
    const terminal = new Terminal(space);
    const login = terminal.write(
      'login',
      `#!/bin/sh\nprintf 'Code? ' >&2\nread code\n${printsCredential('$code')}`,
    );
    const KUBECONFIG = terminal.kubeconfig({
      exec: { apiVersion: EXEC_API, command: login, interactiveMode: 'Always' },
    });
    const env = {
      PATH: process.env.PATH,
      HOME: terminal.dir,
      HELM_BIN: helmOf(major),
      NO_COLOR: '1',
      KUBECONFIG,
    };
    expect((await space.cli(['scan'], { env })).stderr).toContain('needs a terminal');
    // `script` gives the command a terminal. Each answer is typed only when its prompt has been shown.
    const line = command(process.execPath, CLI, 'run', '--', 'install', 'web', CHART);
    const session = spawn('script', ['-qec', line, '/dev/null'], { env, timeout: 60_000 });
    let [shown, answered] = ['', 0];
    session.stdout.on('data', (text) => {
      shown += text;
      for (; answered < shown.split('Code? ').length - 1; answered++) session.stdin.write(`${admin.token}\n`);
    });
    await once(session, 'close');
    expect(shown).toContain('STATUS: deployed');
    expect(shown).not.toContain('could not run');
    expect(answered).toBe(2);
  });
});

it("the server's connection takes no identity from Helm's variables", async () => {
  const script = `
    const { Connection } = await import(${JSON.stringify(join(ROOT, 'src/kube/connection.ts'))});
    console.log(JSON.stringify((await new Connection({}).options()).headers));`;
  const env = { HELM_KUBEASUSER: 'nobody', HELM_KUBETOKEN: 'wrong' };
  const headers = await ok(
    client.run(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], { env, cwd: ROOT }),
  );
  expect(JSON.parse(headers)).toEqual({ Authorization: `Bearer ${admin.token}` });
});

it('impersonates with every field of a kubeconfig', async () => {
  const user = {
    ...admin,
    as: 'someone',
    'as-uid': '7',
    'as-groups': ['a', 'b'],
    'as-user-extra': { 'x.io/why': ['test'] },
  };
  const connection = new Connection({ kubeconfig: new Terminal(await newSpace(4)).kubeconfig(user) });
  const review = await new Kube(connection, 30_000).call(
    'POST',
    '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    { body: {} },
  );
  connection.close();
  expect(review).toMatchObject({
    status: {
      userInfo: {
        username: 'someone',
        uid: '7',
        groups: ['a', 'b', 'system:authenticated'],
        extra: { 'x.io/why': ['test'] },
      },
    },
  });
});
