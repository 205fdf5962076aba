import { stripVTControlCharacters } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { command } from '../../src/findings/commands.js';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import type { Space } from '../harness/space.js';
import { onTerminal, Terminal } from '../harness/terminal.js';
import { client, newSpace } from './shared.js';

const ESCAPE = '\u001B[';
let space: Space;

beforeAll(async () => {
  space = await newSpace(4);
  for (const name of ['web', 'wiki']) await ok(space.install(name));
  await space.remove(configMap('web-config'));
});

function paste(line: string, env = {}) {
  return new Terminal(space).paste(line, { env: { KUBECONFIG: client.kubeconfig('admin'), ...env } });
}

describe.concurrent('on a pseudo-terminal', () => {
  const scan = () => `helm-guard scan -n ${space.name}`;
  const wordsOf = (text: string) => text.split(/\s+/).filter(Boolean);

  it.each([40, 64])('a table fits %i columns, and no word is broken', async (columns) => {
    const { stdout } = await paste(onTerminal(scan(), columns));
    const shown = stripVTControlCharacters(stdout.slice(stdout.lastIndexOf(`${ESCAPE}K`)));
    const table = shown.split('\r\n\r\n')[0]!.split('\r\n');
    expect(table.length).toBeGreaterThan(2);
    expect(table.filter((line) => line.length > columns)).toEqual([]);
    expect(wordsOf(shown)).toEqual(wordsOf((await paste(scan())).stdout));
  });

  it('progress is shown and wiped, and colour follows NO_COLOR', async () => {
    const { stdout } = await paste(onTerminal(scan()));
    expect(stdout).toContain(`Listing records...\r${ESCAPE}K`);
    expect(stdout).toContain(`${ESCAPE}31mmissing`);
    expect((await paste(onTerminal(scan()), { NO_COLOR: '1' })).stdout).not.toContain(`${ESCAPE}31m`);
    const piped = await paste(scan());
    expect(piped.stdout + piped.stderr).not.toContain(ESCAPE);
  });
});

it.concurrent.each([
  ['st', ['status']],
  ['unlock --f', ['--fence', '--force']],
  ['scan -o ', ['json', 'table']],
  ['status -n NAMESPACE w', ['web', 'wiki']],
  ['status -n NAMESPACE', ['NAMESPACE']],
  ['check web ', []],
])('bash completes %j', async (typed, expected) => {
  const fill = (text: string) => text.replace('NAMESPACE', space.name);
  const words = command('helm-guard', ...fill(typed).split(' '));
  const script = `eval "$(helm-guard completion bash)"; COMP_WORDS=(${words}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _helm_guard; echo "\${COMPREPLY[@]}"`;
  expect(await ok(paste(command('bash', '-c', script)))).toBe(`${expected.map(fill).join(' ')}\n`);
});
