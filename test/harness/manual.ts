import { mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CLI } from './client.js';
import type { Command } from './processes.js';
import type { Space } from './space.js';
import { helmOf, ROOT, tool } from './tools.js';

/**
 * Gives a function that runs one code block of a section of the manual in a shell, with the space in place of the
 * namespace `shop`. `files` are linked into its working folder.
 */
export function section(
  page: string,
  title: string,
  space: Space,
  files: Record<string, string>,
  variables = {},
) {
  const { client } = space;
  const text = readFileSync(join(ROOT, 'docs', page), 'utf8')
    .split('\n## ')
    .find((part) => part.startsWith(title))!;
  const blocks = Array.from(text.matchAll(/```sh\n(.*?)```/gs), ([, code]) => code!);
  const [bin, cwd] = [mkdtempSync(join(client.dir, 'bin-')), mkdtempSync(join(client.dir, 'work-'))];
  const programs = { helm: helmOf(space.major), kubectl: tool('kubectl'), 'helm-guard': CLI };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  for (const [name, path] of Object.entries(files)) symlinkSync(path, join(cwd, name));
  const env = { PATH: [bin, dirname(process.execPath), process.env.PATH].join(':'), ...variables };
  return (block: number): Command =>
    client.run('bash', ['-ec', blocks[block]!.replaceAll('shop', space.name)], { cwd, env });
}
