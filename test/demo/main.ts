import { dirname } from 'node:path';
import { program } from 'commander';
import { CLI } from '../harness/client.js';
import { ControlPlane } from '../harness/control-plane.js';
import { Guard } from '../harness/guard.js';
import { heldUpgrade } from '../harness/held.js';
import { configMap } from '../harness/objects.js';
import { exitOnSignals, ok, until, type Result } from '../harness/processes.js';
import { CHART, Space } from '../harness/space.js';
import { helmOf, tool } from '../harness/tools.js';

const { stay } = program
  .option('--stay', 'keep the control plane up afterwards, and print its kubeconfig')
  .parse()
  .opts();

exitOnSignals();
console.log('Starting etcd and kube-apiserver on loopback...');
const plane = await ControlPlane.start();
const { client } = plane;

async function namespace(name: string): Promise<Space> {
  await ok(client.kubectl(['create', 'namespace', name]));
  return new Space(client, 4, name);
}

async function show(line: string, command: Promise<Result>): Promise<void> {
  console.log(`$ ${line}`);
  const { stdout, stderr } = await command;
  console.log(
    `${stderr}${stdout.replace(/^(NAME|LAST DEPLOYED|NAMESPACE|DESCRIPTION|TEST SUITE):.*\n/gm, '')}`
      .replace(/^(?=.)/gm, '  ')
      .trimEnd(),
  );
}

async function race(space: Space): Promise<void> {
  await ok(space.install('web'));
  const upgrade = await heldUpgrade(space);
  console.log('alice runs helm upgrade, which waits for a migration hook. Meanwhile bob runs:');
  await show('helm rollback web 1', space.helm(['rollback', 'web', '1'], { user: 'bob' }));
  await upgrade.finish();
  console.log("The hook ends, and alice's upgrade finishes.");
  await show('helm history web', space.helm(['history', 'web']));
}

console.log('\n== 1. A race without helm-guard: two revisions end up deployed');
await race(await namespace('unguarded'));

console.log('\nInstalling helm-guard from its chart, with two replicas...');
const guard = await Guard.start(client);
const shop = await namespace('shop');
console.log('\n== 2. The same race with helm-guard');
await race(shop);

console.log("\n== 3. A second release reaches for the first one's ConfigMap");
await show(
  'helm install api CHART --take-ownership',
  shop.install('api', { objects: [configMap('web-config')] }, { flags: ['--take-ownership'] }),
);

console.log('\n== 4. A ConfigMap that kubectl made is adopted in place');
const settings = configMap(
  'cache-config',
  { marker: 'by-hand' },
  { labels: { 'app.kubernetes.io/instance': 'cache' } },
);
await shop.apply([settings]);
await show('helm-guard check cache CHART', shop.cli(['check', 'cache', CHART]));
const label = ['label', 'namespace', 'shop', 'helm-guard.io/adopt=unowned'];
await show(`kubectl ${label.join(' ')}`, shop.kubectl(label));
await until('the sweep', () => shop.ownerOf(settings));
await show('helm install cache CHART', shop.install('cache'));

if (stay) {
  console.log(`
The control plane stays up until Ctrl-C. It has no nodes, so no pod or Job runs. In another terminal:
  export KUBECONFIG=${client.kubeconfig('alice')}   # or bob.kubeconfig beside it
  export PATH=${dirname(helmOf(4))}:${dirname(tool('kubectl'))}:$PATH
  alias helm-guard='node ${CLI}'
  helm upgrade web ${CHART} -n shop --set 'hooks={pre-upgrade}'   # waits in its hook`);
} else {
  await guard.stop();
  await plane.stop();
  console.log('\nTo keep the control plane up and play with it: make demo ARGS=--stay');
}
