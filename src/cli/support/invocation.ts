import type { Driver, Operation } from '../../helm/record.js';
import { isReleaseName } from '../../policy/rules.js';
import { isSet, isWellFormed, parseHelmArgs, type HelmArgs } from './helm-args.js';
import { flagsOf, withHiddenFlags } from './helm.js';

const VERBS = new Map<string, Operation>([
  ['install', 'install'],
  ['upgrade', 'upgrade'],
  ['rollback', 'rollback'],
  ...['uninstall', 'un', 'del', 'delete'].map((alias): [string, Operation] => [alias, 'uninstall']),
]);

/** A Helm command line that changes releases. */
export interface Invocation extends HelmArgs {
  operation: Operation;
  driver: Driver;
  releases: string[];
  chart?: string;
}

export function driverInUse(): Driver | undefined {
  const driver = process.env.HELM_DRIVER || 'secret';
  return /^secrets?$/.test(driver) ? 'secrets' : /^configmaps?$/.test(driver) ? 'configmaps' : undefined;
}

/** Gives nothing for a command that takes no lock, which is simply run. */
export async function readInvocation(args: string[]): Promise<Invocation | undefined> {
  const driver = driverInUse();
  for (const [verb, operation] of VERBS) {
    if (!driver || !args.includes(verb)) continue;
    const table = await withHiddenFlags(await flagsOf(verb), verb, args);
    const { words, flags } = parseHelmArgs(args, table);
    if (words[0] !== verb) continue;
    // Helm rejects such a command itself. A flag that lacks its value would swallow one that we add.
    if (!flags.every((flag) => isWellFormed(flag, table))) return undefined;
    const releases = words.slice(1, operation === 'uninstall' ? undefined : 2);
    const idle = ['--dry-run', '--help', '--generate-name'].some((name) => isSet(flags, name));
    if (idle || !releases.length || !releases.every(isReleaseName)) return undefined;
    const chart = operation === 'install' || operation === 'upgrade' ? words[2] : undefined;
    return { operation, driver, releases, chart, words, flags };
  }
  return undefined;
}
