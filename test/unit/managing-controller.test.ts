import { expect, it } from 'vitest';
import { FLUX_LABEL, readContents } from '../../src/helm/contents.js';
import type { StringMap } from '../../src/helm/object.js';
import { managingControllerOf } from '../../src/helm/managing-controller.js';
import { encode } from './fixtures.js';

const LONG = 'a'.repeat(53);
const K3S = { 'helmcharts.helm.cattle.io/configHash': '' };
const FLUX = { [FLUX_LABEL]: 'web' };

it.each<
  [string, { name?: string; record?: StringMap; object?: StringMap; pod?: string }, string | undefined]
>([
  ['plain Helm', { pod: 'runner-1' }, undefined],
  ["Flux's label on an object", { object: FLUX }, 'Flux'],
  ["k3s's label, ahead of Flux's", { record: K3S, object: FLUX }, 'k3s'],
  ["k3s's job", { pod: 'helm-install-web-x7k2p' }, 'k3s'],
  ["k3s's job with its name cut", { name: LONG, pod: `helm-install-${LONG.slice(0, 45)}x7k2p` }, 'k3s'],
  ["another release's job", { pod: 'helm-install-webhook-x7k2p' }, undefined],
])('the controller by %s', (_name, { name = 'web', record = {}, object, pod }, controller) => {
  const manifest = JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata: { name, labels: object } });
  const contents = readContents(encode('secrets', JSON.stringify({ info: {}, manifest })));
  expect(managingControllerOf(name, record, contents, pod)).toBe(controller);
});
