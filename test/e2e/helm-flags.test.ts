import { describe, expect, it } from 'vitest';
import { parseHelmArgs, readFlagTable } from '../../src/cli/support/helm-args.js';
import { ok } from '../harness/processes.js';
import { CHART } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { client, newSpace, QUIET } from './shared.js';

describe.concurrent.each(MAJORS)("Helm %i's flags", (major) => {
  it.each(['install', 'upgrade', 'rollback', 'uninstall', 'template'])(
    'are read from the help of %s as its parser has them',
    async (verb) => {
      const table = readFlagTable(await ok(client.helm(major, [verb, '--help'])));
      // Completion lists the flags from Helm's parser, and not from the text of its help.
      const completed = (await ok(client.helm(major, ['__complete', verb, '-']))).match(/^-[\w-]+/gm) ?? [];
      expect([...table.keys()].toSorted()).toEqual([...new Set(completed)].toSorted());

      for (const [spelling, { name, takesValue }] of table) {
        expect(parseHelmArgs([spelling, 'word'], table).words).toEqual(takesValue ? [] : ['word']);
        if (spelling !== name) continue;
        const said = (await client.helm(major, [verb, '--help', name])).stderr;
        expect([name, said.includes('needs an argument')]).toEqual([name, takesValue]);
      }
    },
  );

  const ofMajor = major === 4 ? [['--server-side=auto'], ['--server-side', 'auto'], ['--wait=legacy']] : [];
  it.each(
    [['-v', '2'], ['-v2'], ['--v', '2'], ['--atomic'], ['--vmodule', 'a=1'], ...ofMajor].map((flags) => [
      flags,
    ]),
  )('may include %j', async (flags) => {
    const space = await newSpace(major);
    await ok(space.cli(['check', 'web', CHART, '--', ...flags]));
    expect(await space.cli(['run', '--', 'upgrade', '--install', ...flags, 'web', CHART])).toMatchObject(
      QUIET,
    );
    expect((await space.get(space.record('web', 1)))?.metadata.labels).toHaveProperty(['helm-guard.io/run']);
  });

  it('are left to Helm to reject', async () => {
    const space = await newSpace(major);
    for (const [flag, error] of [
      ['--description', 'needs an argument'],
      ['--nonsense', 'unknown flag'],
    ] as const)
      expect(await space.cli(['run', '--', 'install', 'web', CHART, flag])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(error),
      });
  });
});
