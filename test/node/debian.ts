import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../harness/tools.js';

/** What builds images and runs containers. */
const PACKAGES = [
  'buildah',
  'busybox-static',
  'containerd',
  'containernetworking-plugins',
  'iproute2',
  'iptables',
  'runc',
];

/**
 * Unpacks the packages, and the libraries that this machine lacks, into `.tools/`, and gives that folder.
 * Nothing is installed, so no root is needed and no service starts.
 */
export function debianTree(): string {
  const tree = join(ROOT, '.tools/debian');
  // An interrupted download leaves a folder but no mark.
  const mark = join(tree, 'unpacked');
  if (existsSync(mark)) return tree;
  console.error(`Unpacking ${PACKAGES.join(', ')} into .tools/`);
  rmSync(tree, { recursive: true, force: true });
  const apt = join(tree, 'apt');
  for (const folder of ['lists', 'archives']) mkdirSync(join(apt, folder, 'partial'), { recursive: true });
  const options = [`Dir::State::lists=${apt}/lists`, `Dir::Cache=${apt}`, 'Debug::NoLocking=1'];
  const aptGet = (...args: string[]) =>
    execFileSync('apt-get', [...options.flatMap((option) => ['-o', option]), ...args], { stdio: 'pipe' });
  aptGet('update');
  aptGet('install', '--yes', '--download-only', '--reinstall', '--no-install-recommends', ...PACKAGES);
  for (const file of readdirSync(join(apt, 'archives')).filter((name) => name.endsWith('.deb')))
    execFileSync('dpkg-deb', ['--extract', join(apt, 'archives', file), tree]);
  rmSync(apt, { recursive: true });
  // The package's install script would make these links.
  for (const name of ['iptables', 'iptables-save', 'iptables-restore'])
    symlinkSync('xtables-nft-multi', join(tree, 'usr/sbin', name));
  writeFileSync(mark, '');
  return tree;
}
