import { beforeAll, describe, expect, it } from 'vitest';
import { eventually, expectDeployed, expectRecovered, newSpace } from '../e2e/shared.js';
import { Held, heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { ok, vanish, type Command } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { MAJORS, tool, type Major } from '../harness/tools.js';
import { ansible, helmfile, tofu, type Program } from './programs.js';

type Case = [name: string, major: Major, start: (space: Space) => Program | Promise<Program>];

const PLAIN: Case[] = [
  ...MAJORS.map((major): Case => ['helmfile', major, (space) => helmfile(space, 'helm')]),
  // kubernetes.core 6.3 refuses Helm 4, and the provider embeds Helm 3.
  ['Ansible', 3, (space) => ansible(space, 'helm')],
  ['OpenTofu', 3, tofu],
];
const WRAPPED: Case[] = [
  ['helmfile with helm-guard-helm', 4, (space) => helmfile(space, 'helm-guard-helm')],
  ['Ansible with helm-guard-helm', 3, (space) => ansible(space, 'helm-guard-helm')],
];

async function outcomeOf(command: Command): Promise<{ failed: boolean; output: string }> {
  const { code, stdout, stderr } = await command;
  return { failed: code !== 0, output: stdout + stderr };
}

function silent() {
  return { failed: false, output: expect.not.stringContaining('[helm-guard:') };
}

async function killInHook(space: Space, program: Program, event: string): Promise<void> {
  const held = await Held.at(space, 'web', event, program.deploy({ marker: 'killed', hooks: [event] }));
  await vanish(held.command);
  await held.endHook();
  await expectRecovered(space, 'web', /by alice did not finish/);
}

// Installing a tool blocks the process, so it must not happen while another test waits.
beforeAll(() => (['helmfile', 'ansible', 'tofu', 'tofu_mirror'] as const).forEach((name) => tool(name)));

describe.concurrent.each([...PLAIN, ...WRAPPED])('%s on Helm %i', (_, major, start) => {
  it('installs, upgrades, prunes and uninstalls in silence', async () => {
    const space = await newSpace(major);
    const program = await start(space);
    expect(await outcomeOf(program.deploy({ objects: [configMap('old')] }))).toEqual(silent());
    expect(await space.ownerOf(configMap('old'))).toBe('web');
    expect(await outcomeOf(program.deploy({ marker: 'second' }))).toEqual(silent());
    await expectDeployed(space, 'second');
    expect(await space.get(configMap('old'))).toBeUndefined();
    expect(await outcomeOf(program.remove())).toEqual(silent());
    expect([await space.statuses('web'), await space.marker('web')]).toEqual([[], undefined]);
  });

  it("keeps a person's rollback out of its upgrade, and carries on after it was killed", async () => {
    const space = await newSpace(major, { 'stale-after': '5s' });
    const program = await start(space);
    await ok(program.deploy({}));
    const upgrade = program.deploy({ marker: 'held', hooks: ['pre-upgrade'] });
    const held = await Held.at(space, 'web', 'pre-upgrade', upgrade);
    expect((await space.helm(['rollback', 'web', '1'], { user: 'bob' })).stderr).toContain('ReleaseBusy');
    expect(await held.finish()).toMatchObject({ code: 0 });
    await expectDeployed(space, 'held');

    await killInHook(space, program, 'post-upgrade');
    expect(await outcomeOf(program.deploy({ marker: 'again' }))).toEqual(silent());
    await expectDeployed(space, 'again');
  });
});

describe.concurrent.each(PLAIN)('%s on Helm %i', (name, major, start) => {
  it("cannot uninstall during a person's upgrade", async () => {
    const space = await newSpace(major);
    const program = await start(space);
    await ok(program.deploy({}));
    const held = await heldUpgrade(space, 'web', { user: 'bob' });
    // Helm's library drops the refusal's text, so only the Helm binary shows it, as a warning.
    const output = expect.stringContaining(
      name === 'OpenTofu' ? 'failed to delete release' : '[helm-guard:ReleaseBusy]',
    );
    expect(await outcomeOf(program.remove())).toEqual({ failed: true, output });
    await eventually(async () => expect(await space.events('ReleaseBusy')).not.toEqual([]));
    expect(await held.finish()).toMatchObject({ code: 0 });
    await expectDeployed(space, 'held');
  });
});

it('OpenTofu carries on after a killed first install, once the release is imported', async () => {
  const space = await newSpace(3, { 'stale-after': '5s' });
  const program = await tofu(space);
  await killInHook(space, program, 'post-install');
  expect((await program.deploy({ marker: 'again' })).stderr).toContain('cannot re-use a name');
  await ok(program.import());
  expect(await outcomeOf(program.deploy({ marker: 'again' }))).toEqual(silent());
  await expectDeployed(space, 'again');
});
