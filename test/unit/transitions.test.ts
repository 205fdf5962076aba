import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import type { Revision } from '../../src/helm/record.js';
import { callerOf } from '../../src/lock/caller.js';
import type { RecordEvent, RecordWrite } from '../../src/lock/events.js';
import { roleOf } from '../../src/lock/roles.js';
import { STATES, type Run, type State, type Verdict } from '../../src/lock/state.js';
import { decide, TRANSITIONS } from '../../src/lock/transitions.js';
import { revisionOf, WEB } from './fixtures.js';

const now = Date.UTC(2025, 0, 1);
const caller = callerOf({ username: 'ci' });
const stampAt = (ago: number): string => new Date(now - ago).toISOString();
const stampsAt = (ago: number) => ({ lastDeployed: stampAt(ago), deleted: '', summary: '' });

function run(state: State, changes: Partial<Run> = {}): Run {
  const since = now - 5000;
  return {
    state,
    operation: 'rollback',
    revision: 4,
    attempt: stampAt(5000),
    caller,
    since,
    seen: since,
    ...changes,
  };
}

function write(
  verb: RecordWrite['verb'],
  revision: number,
  status: string,
  from = status,
  age = 1000,
): RecordWrite {
  const stamps = stampsAt(age);
  const old = { ...revisionOf(revision, from), stamps };
  return {
    verb,
    attempt: stamps.lastDeployed,
    release: WEB,
    revision,
    status,
    stamps,
    old,
    caller,
    byHand: false,
  };
}

function decideOver(records: Revision[], runs: Run[], sent: RecordWrite, verdict?: Verdict) {
  const history = {
    head: records.at(-1),
    revision: (number: number) => records.find(({ revision }) => revision === number),
    deployed: records.findLast(({ status }) => status === 'deployed'),
  };
  return decide(sent, { lock: { runs }, history, now, verdict });
}

describe('the architecture page', () => {
  const page = readFileSync(new URL('../../docs/architecture.md', import.meta.url), 'utf8');
  const cellsOf = (start: string) =>
    page
      .split('\n')
      .find((line) => line.startsWith(`| ${start} |`))!
      .split('|')
      .slice(2, -1)
      .map((cell) => cell.replaceAll('`', '').trim());

  it.each(Object.entries(TRANSITIONS))('shows the transitions of a %s as they are', (role, row) => {
    const events = cellsOf('Role') as RecordEvent[];
    expect(events).toEqual(expect.arrayContaining(Object.keys(row)));
    expect(cellsOf(`**${role}**`)).toEqual(events.map((event) => row[event]?.name ?? ''));
  });

  const arrows = [...page.matchAll(/^ +(\S+) --> (\S+): (.*)$/gm)].map(([, from, to, label]) => ({
    from,
    to,
    label,
  }));

  it('draws every state', () => {
    expect(new Set(arrows.map(({ to }) => to))).toEqual(new Set([...STATES, '[*]']));
  });

  it("labels its arrows with the table's cells", () => {
    const labelled = arrows.flatMap(({ from, label }) =>
      [...label!.matchAll(/(a stranger's )?(\w+) \((\w+)\)/g)].map(([, stranger, event, action]) => {
        const role = stranger || from === '[*]' ? 'stranger' : roleOf(run(from as State));
        return { drawn: action, coded: TRANSITIONS[role][event as RecordEvent]?.name };
      }),
    );
    expect(labelled.length).toBeGreaterThan(20);
    expect(labelled.map(({ drawn }) => drawn)).toEqual(labelled.map(({ coded }) => coded));
  });
});

// The rest are races that the simulator meets too seldom.

describe('superseding the deployed revision below a failed head', () => {
  const records = [revisionOf(2, 'deployed'), revisionOf(4, 'failed')];
  const fenced = run('fenced', { revision: 3 });

  it.each<[string, Run[], string]>([
    ['is refused to a fenced run', [fenced], 'refuse'],
    [
      'gives the lock back to a suspended run with the same credential',
      [fenced, run('suspended')],
      'acquire',
    ],
    ['is allowed once that one has the lock again', [fenced, run('starting', { from: 'failed' })], 'allow'],
  ])('%s', (_name, runs, outcome) => {
    expect(decideOver(records, runs, write('update', 2, 'superseded', 'deployed')).outcome).toBe(outcome);
  });
});

describe('creating a pending install', () => {
  it.each([
    ['failed', 'acquire'],
    ['superseded', 'acquire'],
    ['deployed', 'refuse'],
  ])('above a %s head gives %s', (status, outcome) => {
    expect(decideOver([revisionOf(1, status)], [], write('create', 2, 'pending-install')).outcome).toBe(
      outcome,
    );
  });

  it.each([
    ['a restore', 3_600_000, 'allow'],
    ['a race', 1000, 'refuse'],
  ])("below the same credential's open head, in %s", (_name, age, outcome) => {
    const create = write('create', 1, 'pending-install', undefined, age);
    expect(decideOver([revisionOf(4, 'pending-rollback')], [run('holding')], create).outcome).toBe(outcome);
  });

  it('fences a run whose revision number has been used and pruned meanwhile', () => {
    expect(decideOver([revisionOf(4, 'deployed')], [], write('create', 1, 'pending-install'))).toMatchObject({
      outcome: 'allow',
      lock: { runs: [{ state: 'fenced', revision: 1 }] },
    });
  });
});

describe('a rollback under a credential with two failed upgrades', () => {
  it.each([
    ['is refused if the fenced one failed last', 100, 'refuse'],
    ["is the holder's own if that failed last", 3000, 'acquire'],
  ])('%s', (_name, age, outcome) => {
    const runs = [
      run('cleaning', { operation: 'upgrade', seen: now - 2000 }),
      run('failing', { operation: 'upgrade', revision: 3, seen: now - age }),
    ];
    expect(decideOver([revisionOf(4, 'failed')], runs, write('create', 5, 'pending-rollback')).outcome).toBe(
      outcome,
    );
  });
});

it.each<[State[], string]>([
  [['refused'], 'refuse'],
  [['refused', 'suspended'], 'allow'],
])(
  'a purge beside a repeated uninstall, by a caller with the runs %j, is answered with %s',
  (states, outcome) => {
    const uninstall = { operation: 'uninstall', revision: 2 } as const;
    const repeat = run('holding', { ...uninstall, caller: callerOf({ username: 'alice' }) });
    const runs = [...states.map((state) => run(state, uninstall)), repeat];
    const records = [revisionOf(1, 'superseded'), revisionOf(2, 'uninstalling')];
    expect(decideOver(records, runs, write('delete', 1, 'superseded')).outcome).toBe(outcome);
  },
);

it.each([
  ['deployed', 'refuse'],
  ['uninstalling', 'allow'],
])(
  "another caller's delete of a record whose uninstall began on it as %s is answered with %s",
  (from, outcome) => {
    const holder = run('holding', { operation: 'uninstall', from, caller: callerOf({ username: 'alice' }) });
    const [records, purge] = [[revisionOf(4, 'uninstalling')], write('delete', 4, 'uninstalling')];
    expect(
      decideOver(records, [holder], purge, { dead: false, cause: 'recent', reason: 'it has just written' })
        .outcome,
    ).toBe(outcome);
  },
);
