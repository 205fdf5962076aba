import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { releasedTree } from '../harness/released.js';
import { CHART } from '../harness/space.js';
import { helmOf, MAJORS, ROOT, tool } from '../harness/tools.js';
import { WORK, type Sandbox } from './sandbox.js';

export const PAUSE = 'pause:test';
/** Node 24, busybox, `helm3` and `helm4`, and the test chart in `/app`. */
export const TOOLBOX = 'toolbox:test';
export const ARCHIVES = `${WORK}/images`;

const BUILD = `${WORK}/build`;
const CONTEXT = [
  'Dockerfile',
  '.dockerignore',
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'LICENSE',
  'scripts',
  'src',
];

const DOCKERFILES = {
  pause: 'FROM scratch\nCOPY bin/busybox /\nENTRYPOINT ["/busybox", "sleep", "infinity"]',
  base: 'FROM scratch\nCOPY . /\nENV PATH=/usr/local/bin:/usr/bin:/bin',
  toolbox: 'FROM localhost/base\nCOPY . /\nUSER 65532',
};

/** Nothing can be pulled, so the base image is conda-forge's Node 24 with the libraries that it loads. */
async function writeBase(sandbox: Sandbox): Promise<void> {
  const base = `${BUILD}/base`;
  await sandbox.copy(join(tool('node24'), '../..'), ['--exclude=*.a', 'bin', 'lib'], `${base}/usr/local`);
  await sandbox.shell(`cd ${base}
    mkdir -p bin usr/bin tmp && chmod 1777 tmp && cp "$(command -v busybox)" bin/
    for name in $(busybox --list | grep -vx busybox); do ln -s busybox bin/$name; done
    ln -s /bin/busybox usr/bin/env
    cp --parents $(ldd usr/local/bin/node | grep -o '[[:space:]]/[^ ]*' | grep -v ${base}) .`);
}

/** `npm ci` in a build uses this machine's registry and authorities. */
async function npmFlags(sandbox: Sandbox): Promise<string> {
  const registry = execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim();
  const authorities = process.env.NODE_EXTRA_CA_CERTS && realpathSync(process.env.NODE_EXTRA_CA_CERTS);
  const lines = [`registry=${registry}`, 'audit=false'];
  if (authorities) {
    await sandbox.copy(dirname(authorities), [basename(authorities)], `${BUILD}/npm`);
    lines.push(`cafile=/usr/local/etc/${basename(authorities)}`);
  }
  await sandbox.write(`${BUILD}/npm/npmrc`, lines.join('\n'));
  return `--volume ${BUILD}/npm:/usr/local/etc:ro`;
}

/** Builds this tree's Dockerfile and the last release's under the names that their charts expect, into `ARCHIVES`. */
export async function buildImages(sandbox: Sandbox): Promise<void> {
  await writeBase(sandbox);
  for (const major of MAJORS) {
    const [helm, bin] = [realpathSync(helmOf(major)), `${BUILD}/toolbox/usr/bin`];
    await sandbox.copy(dirname(helm), [basename(helm)], bin);
    await sandbox.shell(`mv ${bin}/${basename(helm)} ${bin}/helm${major}`);
  }
  await sandbox.copy(CHART, ['.'], `${BUILD}/toolbox/app`);
  const versions = [];
  for (const tree of [ROOT, releasedTree()]) {
    const { version } = JSON.parse(readFileSync(join(tree, 'package.json'), 'utf8'));
    await sandbox.copy(
      tree,
      CONTEXT.filter((name) => existsSync(join(tree, name))),
      `${BUILD}/${version}`,
    );
    versions.push(version);
  }
  for (const [name, text] of Object.entries(DOCKERFILES))
    await sandbox.write(`${BUILD}/${name}.Dockerfile`, text);
  await sandbox.write(`${BUILD}/policy.json`, { default: [{ type: 'insecureAcceptAnything' }] });
  await sandbox.write(`${BUILD}/registries.conf`, '');

  const script = `cd ${BUILD} && mkdir ${ARCHIVES}
    export CONTAINERS_REGISTRIES_CONF=$PWD/registries.conf
    buildah() { command buildah --root $PWD/storage --runroot $PWD/run --storage-driver vfs "$1" --signature-policy policy.json "\${@:2}"; }
    build() { buildah build --isolation chroot --pull=never --quiet --tag "$@"; }
    archive() { build "$@" && buildah push --quiet "localhost/$1" "docker-archive:${ARCHIVES}/\${1/:/-}.tar:$1"; }
    build base --file base.Dockerfile base
    archive ${PAUSE} --file pause.Dockerfile base
    archive ${TOOLBOX} --file toolbox.Dockerfile toolbox
    for version in ${versions.join(' ')}; do
      archive helm-guard:$version --build-arg BASE_IMAGE=localhost/base ${await npmFlags(sandbox)} $version
    done
    rm -rf ${BUILD}`;
  await sandbox.shell(script, { network: 'host' });
}
