import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { ownPlane } from '../e2e/own-plane.js';
import { configMap } from '../harness/objects.js';
import { ok, run } from '../harness/processes.js';
import { CHART, Space } from '../harness/space.js';
import { MAJORS, ROOT } from '../harness/tools.js';

const own = ownPlane({ replicas: 0 });

async function tarball(): Promise<string> {
  const { dir } = own.plane;
  const packed = await ok(
    run('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', dir], { cwd: ROOT }),
  );
  return join(dir, packed.trim().split('\n').at(-1)!);
}

it.each([
  ['tarball', tarball],
  ['git', () => `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}`],
])('serves, checks and is a Helm plugin when installed from a %s source', async (name, source) => {
  const { client, dir } = own.plane;
  const prefix = join(dir, name);
  mkdirSync(prefix);
  await ok(
    run('npm', ['install', '--prefix', prefix, '--no-audit', '--prefer-offline', await source()], {
      cwd: prefix,
    }),
  );
  const program = join(prefix, 'node_modules/.bin/helm-guard');
  own.guard.program = [program];
  await own.guard.scale(1);

  const space = await Space.create(client, 4);
  await space.create(configMap('web-config'));
  const found = { code: 1, stdout: expect.stringMatching(new RegExp(`${space.name}/web-config +unowned`)) };
  const input = JSON.stringify(configMap('web-config'));
  expect(await client.run(program, ['check', 'web', '-n', space.name, '-f', '-'], { input })).toMatchObject(
    found,
  );
  for (const major of MAJORS) {
    const env = { HELM_DATA_HOME: join(prefix, `helm${major}`) };
    await ok(client.helm(major, ['plugin', 'install', join(prefix, 'node_modules/helm-guard')], { env }));
    const args = ['guard', 'check', 'web', CHART, '-n', space.name, '--', '--set', 'marker=new'];
    expect(await client.helm(major, args, { env })).toMatchObject(found);
  }
  await own.guard.removeAll();
});
