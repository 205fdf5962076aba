import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  adoptCommand,
  command,
  helmCommand,
  kubectlCommand,
  unlockCommand,
} from '../../src/findings/commands.js';
import type { Finding } from '../../src/findings/finding.js';
import { linesOf } from '../../src/findings/messages.js';
import { SEEDED, WEB } from './fixtures.js';

/** Typed by code, so that a new finding cannot be left out. */
function findingsAbout(name: string): {
  [Code in Finding['code']]: Omit<Extract<Finding, { code: Code }>, 'code'>;
} {
  const release = { ...WEB, name };
  const object = { apiVersion: 'v1', kind: 'Service', namespace: 'apps', name };
  const blocker = { operation: 'upgrade', revision: 2, who: name, since: 0 } as const;
  return {
    ReleaseBusy: { release, refused: 'rollback', blocker, life: name },
    OperationSuperseded: { release, refused: 'upgrade', revision: 1, blocker },
    OwnershipConflict: { claimant: WEB, conflicts: [{ object, owner: release }] },
    ChartReplaced: { release, head: 2, from: name, to: name, deleted: [object] },
    ObjectKept: { object, deleter: release, answer: 'gone', reason: 'adopted' },
    ObjectSkipped: { object, owner: release, release: WEB },
    ObjectsCommentedOut: { release, objects: [object], revisions: [1] },
    InvalidPolicy: { namespace: name, problems: [name] },
    GuardUnavailable: { cause: name, refuse: true },
    InternalError: { refuse: false },
    OperationTakenOver: { release, blocker },
    UnreadableRecord: { release, revision: 1, cause: name },
    RevisionStorm: { release, revision: 1000, interval: 1 },
    LeftoverKeys: { object, keys: [name] },
    ObjectAdopted: { object, release },
    AdoptionPreview: { text: name },
    ReleaseRecovered: { release, blocker, reason: name },
    ReleaseStuck: { release, blocker, reason: name, why: name },
    RevisionSuperseded: { release, revision: 1 },
    ReleaseProtected: {
      release,
      refused: 'uninstall',
      protection: { rule: 1, reason: name, until: 1000 },
      hook: object,
    },
    ManagedElsewhere: { release, controller: 'Flux' },
    ReleaseUnlocked: { release, revision: 2 },
    FencesLifted: { release, runs: [blocker] },
    HookOverdue: { release, blocker, hook: object, since: 0 },
    OperationSilent: { release, blocker, since: 0, waitingFor: [object] },
    Probe: { mode: name },
  };
}

const messagesAbout = (name: string): [string, string[]][] =>
  Object.entries(findingsAbout(name)).map(([code, rest]) => [
    code,
    linesOf({ code, ...rest } as Finding, 90_000),
  ]);

describe('messages', () => {
  it.each(messagesAbout('a\n\r\u001b[2J\u202e\u2028b'))(
    '%s starts with its code, and no name breaks a line',
    (code, lines) => {
      expect(lines[0]).toMatch(new RegExp(`^\\[helm-guard:${code}\\] \\S`));
      expect(lines.join('')).not.toMatch(/[\p{C}\p{Zl}]|undefined/u);
    },
  );

  it("quote none of Helm's own errors", () => {
    expect(messagesAbout('web').join()).not.toMatch(
      /another operation \(|is in progress|has no deployed releases|cannot re-?use a name|already exists/,
    );
  });

  it('quote a hostile name in every command that holds it', () => {
    const commands = messagesAbout('a;b').flatMap(([, lines]) =>
      lines.flatMap((line) => /: ((?:kubectl|helm|helm-guard) .*a;b.*)/.exec(line)?.[1] ?? []),
    );
    expect(commands).toHaveLength(13);
    for (const line of commands) expect(line.replace(/'[^']*'/g, '')).not.toContain(';');
  });

  it('say who is in the way, and since when', () => {
    expect(new Map(messagesAbout('ann')).get('ReleaseBusy')?.[0]).toContain(
      'upgrade of revision 2 by ann, started 90s ago',
    );
  });
});

describe('commands', () => {
  it('reach the program word for word through a real shell', () => {
    // No letters or slashes, so that a failure of the quoting could name no program or path.
    const unit = fc.constantFrom(...' \t\n\'"\\$`;&|*?~#!(){}[]=-é'.split(''));
    const words = fc.sample(fc.string({ unit }), SEEDED);
    const output = execFileSync('sh', ['-c', command('printf', '%s\\0', ...words)], { encoding: 'utf8' });
    expect(output.split('\0').slice(0, -1)).toEqual(words);
  });

  const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: '--all' };
  const owners = [
    { ...WEB, name: 'a' },
    { ...WEB, name: 'a' },
    { namespace: 'x', name: 'b' },
  ];

  it.each([
    [
      unlockCommand(WEB, 3),
      'kubectl annotate secret sh.helm.release.v1.web.v3 -n apps helm-guard.io/unlock=true',
    ],
    [
      helmCommand({ ...WEB, driver: 'configmaps' }, 'history'),
      'HELM_DRIVER=configmap helm history web -n apps',
    ],
    [kubectlCommand('delete', role), 'kubectl delete clusterrole.rbac.authorization.k8s.io/--all'],
    [adoptCommand(WEB, ['my chart'], owners), "helm-guard adopt web -n apps --from a --from x/b 'my chart'"],
  ])('%s', (actual, expected) => {
    expect(actual).toBe(expected);
  });
});
