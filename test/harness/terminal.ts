import { mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { command } from '../../src/findings/commands.js';
import { CLI, type As } from './client.js';
import type { Command } from './processes.js';
import type { Space } from './space.js';
import { helmOf, ROOT, tool } from './tools.js';

/** A user's shell, with helm, kubectl, helm-guard and the plugin installed. */
export class Terminal {
  readonly dir: string;
  readonly #space: Space;

  constructor(space: Space) {
    this.#space = space;
    // The space makes every path in a suggested command need quotes.
    this.dir = mkdtempSync(join(space.client.dir, 'a user-'));
    symlinkSync(helmOf(space.major), join(this.dir, 'helm'));
    symlinkSync(tool('kubectl'), join(this.dir, 'kubectl'));
    this.write('helm-guard', `#!/bin/sh\nexec ${command(process.execPath, CLI)} "$@"\n`);
  }

  write(name: string, content: string | Buffer): string {
    writeFileSync(join(this.dir, name), content, { mode: 0o700 });
    return join(this.dir, name);
  }

  /** Writes a kubeconfig whose one context, `there`, is current unless `more` says otherwise. */
  kubeconfig(user: object, cluster: object = {}, more: object = {}): string {
    const { client } = this.#space;
    const server = client.api.connection.server.origin;
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'c', cluster: { server, 'certificate-authority': join(client.dir, 'ca.crt'), ...cluster } },
      ],
      users: [{ name: 'u', user }],
      contexts: [{ name: 'there', context: { cluster: 'c', user: 'u', namespace: this.#space.name } }],
      'current-context': 'there',
      ...more,
    };
    return this.write('config', JSON.stringify(config));
  }

  /** Runs a line with no kubeconfig but the one that it names, or that `env` does. */
  paste(line: string, { env, ...as }: As = {}): Command {
    const plugins = mkdtempSync(join(this.#space.client.dir, 'plugins-'));
    symlinkSync(ROOT, join(plugins, 'guard'));
    const PATH = [this.dir, dirname(process.execPath), process.env.PATH].join(delimiter);
    // Without a context, Helm and kubectl would try localhost:8080. This one names the test's own server.
    const { origin } = this.#space.client.api.connection.server;
    const untrusted = {
      clusters: [{ name: 'c', cluster: { server: origin } }],
      users: [{ name: 'u', user: { token: 'wrong' } }],
      contexts: [{ name: 'wrong', context: { cluster: 'c', user: 'u' } }],
      'current-context': 'wrong',
    };
    const own = {
      PATH,
      HELM_PLUGINS: plugins,
      KUBECONFIG: this.write('untrusted', JSON.stringify(untrusted)),
    };
    return this.#space.client.run('sh', ['-c', line], { ...as, cwd: this.dir, env: { ...own, ...env } });
  }
}

/** Wraps a line so that it runs on a pseudo-terminal of this width. */
export function onTerminal(line: string, columns = 200): string {
  return command('script', '-qec', `stty cols ${columns}; ${line}`, '/dev/null');
}

/** The indented commands that end a report. */
export function adviceIn(report: string): string[] {
  return [...report.matchAll(/^ {2}(\S.*)$/gm)].map(([, line]) => line!);
}
