import { isSet, valueOf, type Flag } from './helm-args.js';

export type HelmVerb = 'install' | 'install --replace' | 'upgrade' | 'upgrade --install';

/** What Helm reads from a release's records before it begins. All are absent for a name that is free. */
export interface Past {
  /** The head's status. */
  status?: string;
  /** The status of the record whose name sorts last. That is not the head if revision 9 is beside revision 10. */
  lastByName?: string;
  hasDeployed?: boolean;
  /** Whether the head was applied server-side. */
  headServerSide?: boolean;
  /** The same for the revision that an upgrade starts from. */
  currentServerSide?: boolean;
}

/** How Helm will carry out the command that is being checked. */
export interface Plan {
  verb: HelmVerb;
  /** Which commands the release's records allow. */
  accepted: Record<HelmVerb, boolean>;
  /** It compares the manifest with an earlier one, and deletes what that has lost. */
  upgrades: boolean;
  /** Undefined if it depends on a Helm that could not be asked. */
  serverSide: boolean | undefined;
  forcesConflicts: boolean;
  /** Helm first takes over the fields that its own client-side writes have set. */
  migratesFields: boolean;
  takesOwnership: boolean;
}

function installsInstead({ status, lastByName }: Past): boolean {
  return !status || lastByName === 'uninstalled';
}

function acceptedVerbs(past: Past): Record<HelmVerb, boolean> {
  const { status, hasDeployed = false } = past;
  const replace = !status || status === 'failed' || status === 'uninstalled';
  const upgrade =
    !status?.startsWith('pending-') && (hasDeployed || status === 'failed' || status === 'superseded');
  return {
    install: !status,
    'install --replace': replace,
    upgrade,
    'upgrade --install': installsInstead(past) ? replace : upgrade,
  };
}

function wantsServerSide(flags: Flag[], upgrades: boolean, past: Past): boolean {
  const choice = valueOf(flags, '--server-side') ?? 'auto';
  return choice === 'auto' ? !upgrades || Boolean(past.headServerSide) : isSet(flags, '--server-side');
}

/** The command is `upgrade --install`, unless the flags have `--replace`, which only `install` takes. */
export function planOf(past: Past, flags: Flag[], helmHasServerSide: boolean | undefined): Plan {
  const replaces = isSet(flags, '--replace');
  const upgrades = !replaces && !installsInstead(past);
  return {
    verb: replaces ? 'install --replace' : 'upgrade --install',
    accepted: acceptedVerbs(past),
    upgrades,
    serverSide: wantsServerSide(flags, upgrades, past) && helmHasServerSide,
    forcesConflicts: isSet(flags, '--force-conflicts'),
    migratesFields: !upgrades || !past.currentServerSide,
    takesOwnership: isSet(flags, '--take-ownership'),
  };
}

/** A label of the new record. It inherits the head's, unless `--labels` sets it. */
export function labelOf(flags: Flag[], key: string, inherited: string | undefined): string | undefined {
  const pairs = flags.flatMap(({ name, value = '' }) => (name === '--labels' ? value.split(',') : []));
  return pairs.findLast((pair) => pair.startsWith(`${key}=`))?.slice(key.length + 1) ?? inherited;
}
