import { mkdtempSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { ok, type Command } from '../harness/processes.js';
import { CHART, type Space, type Values } from '../harness/space.js';
import { helmOf, ROOT, tool } from '../harness/tools.js';

/** A program that manages the release `web` as alice, from a folder of its own. */
export interface Program {
  deploy(values: Values): Command;
  remove(): Command;
}

/** The Helm binary that a program calls: Helm itself, or `helm-guard-helm`. */
export type Binary = 'helm' | 'helm-guard-helm';

function workspace(space: Space, binary: Binary = 'helm') {
  const dir = mkdtempSync(join(space.client.dir, 'program-'));
  const helm = join(dir, 'helm');
  symlinkSync(binary === 'helm' ? helmOf(space.major) : join(ROOT, 'dist/cli/helm.js'), helm);
  const PATH = [dirname(helmOf(space.major)), dirname(process.execPath), process.env.PATH].join(':');
  return {
    helm,
    write: (name: string, content: object) =>
      writeFileSync(join(dir, name), name.endsWith('.json') ? JSON.stringify(content) : stringify(content)),
    run: (file: string, args: string[], env = {}) =>
      space.client.run(file, args, { user: 'alice', cwd: dir, env: { HOME: dir, PATH, ...env } }),
  };
}

export function helmfile(space: Space, binary: Binary): Program {
  const { helm, write, run } = workspace(space, binary);
  // Without this variable, helmfile asks the internet for its latest version.
  const env = { HELMFILE_UPGRADE_NOTICE_DISABLED: '1' };
  const call = (verb: string) => run(tool('helmfile'), ['--helm-binary', helm, verb, '--skip-deps'], env);
  return {
    deploy(values) {
      const release = { name: 'web', namespace: space.name, chart: CHART, values: [values] };
      write('helmfile.yaml', { releases: [release] });
      return call('sync');
    },
    remove: () => call('destroy'),
  };
}

export function ansible(space: Space, binary: Binary): Program {
  const { helm, write, run } = workspace(space, binary);
  const call = (options: object) => {
    const args = { name: 'web', namespace: space.name, binary_path: helm, ...options };
    const task = ['localhost', '-c', 'local', '-m', 'kubernetes.core.helm', '-a', JSON.stringify(args)];
    write('vars.json', { ansible_python_interpreter: '{{ ansible_playbook_python }}' });
    // With -v, Ansible prints what Helm wrote to its standard error.
    return run(tool('ansible'), [...task, '-e', '@vars.json', '-v'], { LC_ALL: 'C.UTF-8' });
  };
  return {
    deploy: (values) => call({ chart_ref: CHART, values }),
    remove: () => call({ state: 'absent' }),
  };
}

export async function tofu(space: Space): Promise<Program & { import(): Command }> {
  const { write, run } = workspace(space);
  const mirror = tool('tofu_mirror');
  const call = (verb: string, ...args: string[]) => run(tool('tofu'), [verb, '-no-color', ...args]);
  const declare = (values: Values) => {
    const web = { name: 'web', namespace: space.name, chart: CHART, values: [JSON.stringify(values)] };
    write('main.tf.json', {
      terraform: { required_providers: { helm: { source: `${readdirSync(mirror)[0]}/hashicorp/helm` } } },
      provider: { helm: { kubernetes: { config_path: space.client.kubeconfig('alice') } } },
      resource: { helm_release: { web } },
    });
  };
  declare({});
  await ok(call('init', `-plugin-dir=${mirror}`));
  return {
    deploy(values) {
      declare(values);
      return call('apply', '-auto-approve');
    },
    remove: () => call('destroy', '-auto-approve'),
    import: () => call('import', 'helm_release.web', `${space.name}/web`),
  };
}
