import { describe, expect, it } from 'vitest';
import { callerOf } from '../../src/lock/caller.js';
import { NO_LOCK, type Fence, type Holder, type Lock } from '../../src/lock/state.js';
import { judgeCreate } from '../../src/validators/record-create.js';
import { judgeUpdate } from '../../src/validators/record-update.js';
import { revisionOf, WEB } from './fixtures.js';

// Races that the simulator meets only about once in thousands of scenarios.

const now = Date.UTC(2025, 0, 1);
const caller = callerOf({ username: 'ci' });
const stampAt = (ago: number): string => new Date(now - ago).toISOString();
const base = { release: WEB, caller, byHand: false, stamps: { lastDeployed: stampAt(1000), deleted: '' } };

describe('superseding the deployed revision below a failed head', () => {
  const attempt = { operation: 'rollback', revision: 4, attempt: stampAt(2000), caller } as const;
  const recovered: Fence = { ...attempt, until: now + 1 };
  const overtaken: Fence = { ...recovered, revision: 3, superseded: true, shared: true };
  const resumed: Holder = { ...attempt, since: now, seen: now, from: 'failed' };

  it.each<[string, Partial<Lock>, string | undefined]>([
    ['is refused to an overtaken holder', { fences: [overtaken] }, 'OperationSuperseded'],
    ['is allowed to a recovered one with the same credential', { fences: [overtaken, recovered] }, undefined],
    ['is allowed once that one has the lock again', { fences: [overtaken], holder: resumed }, undefined],
  ])('%s', (_name, lock, code) => {
    const old = { ...revisionOf(2, 'deployed'), stamps: base.stamps };
    const ruling = judgeUpdate(
      { ...base, verb: 'update', revision: 2, status: 'superseded', old },
      { lock: { ...NO_LOCK, ...lock }, head: revisionOf(4, 'failed'), now },
    );
    expect(ruling.finding?.code).toBe(code);
  });
});

describe('creating a pending install', () => {
  const install = { ...base, verb: 'create', status: 'pending-install' } as const;

  it.each([
    ['failed', undefined],
    ['superseded', undefined],
    ['deployed', 'OperationSuperseded'],
  ])('above a %s head gives %s', (status, code) => {
    const ruling = judgeCreate(
      { ...install, revision: 2 },
      { lock: NO_LOCK, head: revisionOf(1, status), now },
    );
    expect(ruling.finding?.code).toBe(code);
  });

  it.each([
    ['a restore', 500, undefined],
    ['a race', 2000, 'ReleaseBusy'],
  ])("below the same credential's open head, in %s", (_name, age, code) => {
    const holder: Holder = {
      operation: 'rollback',
      revision: 2,
      attempt: stampAt(age),
      caller,
      since: now,
      seen: now,
    };
    const situation = { lock: { ...NO_LOCK, holder }, head: revisionOf(2, 'pending-rollback'), now };
    expect(judgeCreate({ ...install, revision: 1 }, situation).finding?.code).toBe(code);
  });
});
