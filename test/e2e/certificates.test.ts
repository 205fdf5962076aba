import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { createAuthority, DAY, type KeyPair } from '../../src/certs/authority.js';
import { probe } from '../../src/cluster/dry-runs.js';
import { pathOf, VALIDATING } from '../../src/kube/paths.js';
import { HOME } from '../harness/chart.js';
import { ok } from '../harness/processes.js';
import { authorityOf, poster } from '../harness/reviews.js';
import { ROOT, tool } from '../harness/tools.js';
import { ownPlane } from './own-plane.js';
import { eventually } from './shared.js';
import { readFileSync } from 'node:fs';

const own = ownPlane({ replicas: 3 });
const CA_SECRET = pathOf('v1', 'secrets', HOME, 'helm-guard-ca');

async function expectAllSignedBy(ca: string): Promise<void> {
  for (const { port } of own.guard.replicas) expect((await poster(port, ca, '/')('{}')).status).toBe(403);
}

function replaced(before: string): Promise<void> {
  return eventually(async () => {
    const ca = await authorityOf(own.plane.client);
    expect(ca).not.toBe(before);
    await expectAllSignedBy(ca);
  });
}

function storeAuthority({ cert, key }: KeyPair): Promise<unknown> {
  const call = {
    body: { stringData: { 'tls.crt': cert, 'tls.key': key } },
    contentType: 'application/merge-patch+json',
  };
  return own.plane.client.api.call('PATCH', CA_SECRET, call);
}

/** Gives the answers to all the probes that were sent during `work`. A lost admission shows as undefined. */
async function underLoad(work: () => Promise<void>): Promise<(string | undefined)[]> {
  const answers: (string | undefined)[] = [];
  const load = new AbortController();
  const clients = [1, 2, 3].map(async () => {
    while (!load.signal.aborted) answers.push(await probe(own.plane.client.api, 'default'));
  });
  await work().finally(() => load.abort());
  await Promise.all(clients);
  return [...new Set(answers)];
}

it('agrees on one CA among replicas that start together', async () => {
  await expectAllSignedBy(await authorityOf(own.plane.client));
  expect(own.guard.replicas).toHaveLength(3);
});

it('loses no admission to a CA rotation or a rolling restart', async () => {
  const { guard } = own;
  const old = [...guard.replicas];
  const answers = await underLoad(async () => {
    const due = await createAuthority(Date.now() - 300 * DAY);
    await storeAuthority(due);
    await replaced(due.cert);
    for (const replica of old) {
      await guard.add();
      await guard.remove(replica, 'SIGTERM');
    }
  });
  expect(answers).toEqual(['enforce']);
  expect(old.map(({ child }) => child.exitCode)).toEqual([0, 0, 0]);
});

it('heals a deleted CA Secret, and loses no admission', async () => {
  const before = await authorityOf(own.plane.client);
  const answers = await underLoad(async () => {
    await own.plane.client.api.call('DELETE', CA_SECRET);
    await replaced(before);
  });
  expect(answers).toEqual(['enforce']);
});

it('heals a wiped caBundle', async () => {
  const path = `${VALIDATING}/helm-guard`;
  const { api } = own.plane.client;
  const configuration = await api.call<{ webhooks: { clientConfig: { caBundle?: string } }[] }>('GET', path);
  for (const { clientConfig } of configuration.webhooks) delete clientConfig.caBundle;
  await api.call('PUT', path, { body: configuration });
  await eventually(async () => expect((await own.plane.client.cli(4, ['doctor'])).code).toBe(0));
});

it('heals a CA that expired while no replica ran', async () => {
  await own.guard.removeAll();
  const expired = await createAuthority(Date.now() - 400 * DAY);
  await storeAuthority(expired);
  await own.guard.scale(2);
  await replaced(expired.cert);
  expect(await own.guard.metric(/certificate_expiry/)).toBeGreaterThan((2 * Date.now()) / 1000);
});

it('serves and renews a certificate from certs-scripts', async () => {
  const { client } = own.plane;
  const directory = join(client.dir, 'supplied');
  const env = { PATH: `${dirname(tool('kubectl'))}:${process.env.PATH}` };
  const issue = async (lifetime: string) => {
    await ok(
      client.run(join(ROOT, 'certs-scripts/generate.sh'), [
        directory,
        '--host=127.0.0.1',
        `--lifetime=${lifetime}`,
      ]),
    );
    await ok(client.run(join(ROOT, 'certs-scripts/apply.sh'), [directory], { env }));
  };
  await issue('10d');
  await own.guard.install({ certificates: { source: 'secret' } });
  const ca = readFileSync(join(directory, 'ca.crt'), 'utf8');
  await eventually(() => expectAllSignedBy(ca));

  await issue('90d');
  const daysLeft = async () => ((await own.guard.metric(/certificate_expiry/)) * 500 - Date.now()) / DAY;
  await eventually(async () => expect(await daysLeft()).toBeCloseTo(90, 1));
  own.guard.dropConnections();
  await own.guard.inEffect();
});
