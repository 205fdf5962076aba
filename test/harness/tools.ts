import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Each tool's program, its pinned conda-forge package, and any packages that it needs beside it. */
const PINS = {
  etcd: ['etcd', 'etcd=3.4.16'],
  kube_apiserver: ['kube-apiserver', 'kubernetes-server=1.34.3'],
  kube_controller_manager: ['kube-controller-manager', 'kubernetes-server=1.34.3'],
  kube_scheduler: ['kube-scheduler', 'kubernetes-server=1.34.3'],
  kube_proxy: ['kube-proxy', 'kubernetes-server=1.34.3'],
  kubelet: ['kubelet', 'kubernetes-server=1.34.3'],
  kubectl: ['kubectl', 'kubernetes-client=1.34.3'],
  helm3: ['helm', 'kubernetes-helm=3.19.0'],
  helm4: ['helm', 'kubernetes-helm=4.2.0'],
  opa: ['opa', 'opa=1.17.0'],
  node24: ['node', 'nodejs=24.16.0'],
  helmfile: ['helmfile', 'helmfile=1.5.2'],
  tofu: ['tofu', 'opentofu=1.11.5'],
  // This package has no program of its own, only a folder that OpenTofu can use as a filesystem mirror.
  tofu_mirror: ['../plugins', 'terraform-provider-helm=3.1.2'],
  ansible: ['ansible', 'ansible=13.4.0', 'python-kubernetes=35.0.0'],
} as const;

export type Tool = keyof typeof PINS;

function install(pins: string[], prefix: string, variable: string): void {
  const pin = pins.join(' and ');
  const installer = ['micromamba', 'mamba', 'conda'].find((name) => !spawnSync(name, ['--version']).error);
  if (!installer) {
    throw new Error(
      `${pin} is needed. Install micromamba, mamba or conda, which fetches it into .tools/, or set ${variable} to your own binary. See docs/development.md.`,
    );
  }
  console.error(`Installing ${pin} from conda-forge into .tools/`);
  rmSync(prefix, { recursive: true, force: true });
  const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...pins];
  const { status, stdout, stderr } = spawnSync(installer, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(`${installer} could not install ${pin}:\n${stdout}${stderr}`);
}

/** The path of a tool: the one that `TEST_NAME` points to, or else the pinned one, installed on first use. */
export function tool(name: Tool): string {
  const variable = `TEST_${name.toUpperCase()}`;
  const given = process.env[variable];
  if (given && !existsSync(given)) throw new Error(`${variable} points to ${given}, which does not exist`);
  if (given) return resolve(given);
  const [program, pin, ...others] = PINS[name];
  const prefix = join(ROOT, '.tools', pin.replace('=', '-'));
  // An interrupted install leaves a folder but no mark.
  const mark = join(prefix, 'installed');
  if (!existsSync(mark)) {
    install([pin, ...others], prefix, variable);
    writeFileSync(mark, '');
  }
  return join(prefix, 'bin', program);
}

export const MAJORS = [3, 4] as const;
export type Major = (typeof MAJORS)[number];

export function helmOf(major: Major): string {
  return tool(`helm${major}`);
}
