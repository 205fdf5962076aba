import { join } from 'node:path';
import { ok, run, type Command } from './processes.js';
import { helmOf, ROOT, type Major } from './tools.js';

export const GUARD_CHART = join(ROOT, 'manifests/chart');
export const INSTALL_YAML = join(ROOT, 'manifests/install.yaml');
export const HOME = 'helm-guard';

export function template(values: object = {}, major: Major = 3): Command {
  const args = ['template', 'helm-guard', GUARD_CHART, '-n', HOME, '--kube-version=1.30.0', '-f', '-'];
  return run(helmOf(major), args, { input: JSON.stringify(values), env: { KUBECONFIG: '/dev/null' } });
}

export async function installYaml(): Promise<string> {
  const namespace = `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${HOME}\n`;
  return `# Generated from manifests/chart by \`make manifests\`.\n${namespace}${await ok(template())}`;
}
