import { expect, it } from 'vitest';
import { configMap } from '../harness/objects.js';
import { ok } from '../harness/processes.js';
import { newSpace } from './shared.js';

it.each(['little', 'big'])('check -f reads %s-endian UTF-16, as kubectl does', async (order) => {
  const space = await newSpace(4);
  const little = Buffer.from(
    `\uFEFF---\r\n${JSON.stringify(configMap('wide', { key: 'größe' }))}\r\n`,
    'utf16le',
  );
  const input = order === 'big' ? little.swap16() : little;
  await ok(space.kubectl(['create', '-f', '-'], { input }));
  expect(await space.cli(['check', 'web', '-f', '-'], { input })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/wide +unowned/),
  });
});
