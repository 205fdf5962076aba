import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './tools.js';

/** The commit of the last release, 0.1.0. */
const RELEASED = '75ad48c';

/** Builds the last release from git's history into `.tools/` on first use, and gives its folder. */
export function releasedTree(): string {
  const tree = join(ROOT, '.tools', `helm-guard-${RELEASED}`);
  // An interrupted build leaves a folder but no mark.
  const mark = join(tree, 'built');
  if (existsSync(mark)) return tree;
  rmSync(tree, { recursive: true, force: true });
  mkdirSync(tree, { recursive: true });
  const input = execFileSync('git', ['archive', RELEASED], { cwd: ROOT, maxBuffer: 2 ** 26 });
  execFileSync('tar', ['-x'], { cwd: tree, input });
  execFileSync('npm', ['ci', '--no-audit', '--no-fund'], { cwd: tree, stdio: 'pipe' });
  writeFileSync(mark, '');
  return tree;
}
