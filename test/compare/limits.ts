/**
 * The cases that admission cannot tell from a harmless request, since it sees only the credential and the
 * request. For these the judge asks only that the result equals plain Helm's.
 */
export const LIMITS = {
  atomicLookalike: 'an uninstall under the credential of an open install',
  repeatedUninstall: 'an uninstall that runs on beside its unfinished repeat, since either may finish',
  sameRequest: 'a late request that an unfinished successor with the same credential could send',
  recordGone:
    'a late object write with its record gone, beside an unfinished successor with the same credential',
  secondLateRun: 'a late request that had already been refused once under the same credential',
} as const;

export type Limit = keyof typeof LIMITS;
