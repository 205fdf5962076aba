import type { Operation } from '../helm/record.js';
import type { UserInfo } from '../lock/caller.js';
import type { Protection } from '../lock/state.js';
import type { Policy } from '../policy/policy.js';
import { OPERATIONS, type ProtectRule } from '../policy/protect-rules.js';
import { matchesGlob } from '../policy/rules.js';

/** The label or one rule, as it applies to a release. */
export interface Restriction extends Pick<ProtectRule, 'operations' | 'except'> {
  protection: Protection;
}

/** Everything that protects a release now, whoever asks. */
export function restrictionsOn(
  { protect, protectRules }: Policy,
  release: string,
  now: number,
): Restriction[] {
  const ofRules = protectRules.flatMap(({ releases, operations, except, until, reason }, index) =>
    releases.some((glob) => matchesGlob(glob, release)) && now < (until ?? Infinity)
      ? { operations, except, protection: { rule: index + 1, until, reason } }
      : [],
  );
  if (protect === 'none') return ofRules;
  const operations = protect === 'all' ? OPERATIONS : [protect];
  return [{ operations, except: { users: [], groups: [] }, protection: { label: protect } }, ...ofRules];
}

export function mayRefuseUpgrades({ protect, protectRules }: Policy): boolean {
  return protect === 'all' || protectRules.some(({ operations }) => operations.includes('upgrade'));
}

function isExcepted({ users, groups }: ProtectRule['except'], user: UserInfo): boolean {
  return (
    users.some((glob) => matchesGlob(glob, user.username)) ||
    groups.some((glob) => user.groups?.some((group) => matchesGlob(glob, group)))
  );
}

/** What refuses this user's operation on a release, if anything does. */
export function findProtection(
  policy: Policy,
  release: string,
  operation: Operation,
  user: UserInfo,
  now: number,
): Protection | undefined {
  return restrictionsOn(policy, release, now).find(
    ({ operations, except }) => operations.includes(operation) && !isExcepted(except, user),
  )?.protection;
}
