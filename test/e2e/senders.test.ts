import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { readWebhookConfigurations } from '../../src/cluster/configurations.js';
import { probe } from '../../src/cluster/dry-runs.js';
import { pathOf, VALIDATING } from '../../src/kube/paths.js';
import { GUARD_CHART, HOME } from '../harness/chart.js';
import { heldUpgrade } from '../harness/held.js';
import { ok } from '../harness/processes.js';
import { releaseOf, revised, toRecord } from '../harness/records.js';
import { authorityOf, pathOfWebhook, poster, reviewOf } from '../harness/reviews.js';
import { Space } from '../harness/space.js';
import { MAJORS } from '../harness/tools.js';
import { ownPlane } from './own-plane.js';
import { eventually, refused } from './shared.js';

const TURNED_AWAY = { status: 403, text: '{"error":"only an API server may send reviews"}' };

describe('a review that is sent by hand', () => {
  const own = ownPlane({ direct: true });
  let space: Space;
  /** A first install of another release with the same objects. Its answer would name their owner. */
  let body: string;

  const send = async (path: string, client = {}) =>
    poster(own.guard.port, await authorityOf(own.plane.client), path, client)(body);

  beforeAll(async () => {
    space = await Space.create(own.plane.client, 4);
    await ok(space.install('hidden'));
    const thief = revised(
      { ...(await releaseOf(space, 'hidden', 1)), name: 'thief' },
      { status: 'pending-install' },
    );
    body = JSON.stringify(reviewOf(space.name, toRecord(thief)));
  });

  it('is answered only at the secret path', async () => {
    const path = await pathOfWebhook(own.plane.client);
    const guess = path.replace(/-[0-9a-f]{32}/, `-${'0'.repeat(32)}`);
    for (const wrong of ['/', '/validate', '/records', guess, path.replace('/records', '/objects')])
      expect(await send(wrong)).toEqual(TURNED_AWAY);
    expect(await own.guard.metric(/decision="untrusted"/)).toBe(5);
    expect((await send(path)).text).toContain(`${space.name}/hidden`);
  });

  it('opens no fail-open namespace with a path that an outage has shown, and soon nothing', async () => {
    const { client } = own.plane;
    const strict = await Space.create(client, 4, { 'on-outage': 'deny' });
    await own.guard.removeAll();
    const shown = /\/records-strict\/[\w-]+/.exec((await strict.install('web')).stderr)![0];
    await own.guard.scale(1);
    expect(await send(shown)).toEqual(TURNED_AWAY);
    const post = poster(own.guard.port, await authorityOf(client), shown);
    await eventually(async () => expect(await post('{}')).toEqual(TURNED_AWAY));
    await ok(strict.install('web'));
  });

  it('loses no review when an old secret is replaced', async () => {
    const { client } = own.plane;
    const old = `/records/1-${'a'.repeat(32)}`;
    const [{ webhooks = [] } = {}] = await readWebhookConfigurations(client.api);
    const index = webhooks.findIndex(({ name }) => name.startsWith('records.'));
    const value = `https://127.0.0.1:${own.guard.port}${old}`;
    const patch = [{ op: 'replace', path: `/webhooks/${index}/clientConfig/url`, value }];
    await client.api.call('PATCH', `${VALIDATING}/helm-guard`, {
      body: patch,
      contentType: 'application/json-patch+json',
    });
    do expect(await probe(client.api, 'default')).toBe('enforce');
    while ((await pathOfWebhook(client)).startsWith(old));
    expect(await probe(client.api, 'default')).toBe('enforce');
  });

  it('is believed with a client certificate of a listed name, which can be made a must', async () => {
    const { client, dir } = own.plane;
    const certificate = (name: string) => {
      const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
      const kind = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '1'];
      execFileSync(
        'openssl',
        ['req', '-x509', ...kind, '-subj', `/CN=${name.split('.')[0]}`, '-out', cert, '-keyout', key],
        { stdio: 'ignore' },
      );
      return { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
    };
    const [listed, unlisted, forged] = ['apiserver', 'kubelet', 'apiserver.forged'].map(certificate);
    const clientCertificates = { ca: listed!.cert + unlisted!.cert, names: ['apiserver'] };
    await own.guard.install({ webhook: { clientCertificates } });
    await eventually(async () => expect((await send('/records/none', listed)).status).toBe(200));
    for (const other of [unlisted, forged, {}])
      expect(await send('/records/none', other)).toEqual(TURNED_AWAY);
    expect(await probe(client.api, 'default')).toBe('enforce');

    await own.guard.install({ webhook: { clientCertificates: { ...clientCertificates, required: true } } });
    await eventually(async () => expect(await send(await pathOfWebhook(client))).toEqual(TURNED_AWAY));
    expect((await send('/records/none', listed)).status).toBe(200);
  });
});

describe.each(MAJORS)('behind a Service, installed by Helm %i', (major) => {
  const own = ownPlane({ replicas: 0, major });

  it('gets secret paths and rules that an upgrade of the chart leaves alone', async () => {
    const { client } = own.plane;
    const helm = (...args: string[]) => ok(client.helm(major, [...args, '-n', HOME]));
    await helm('uninstall', 'helm-guard');
    // A replica on loopback cannot count on the Service's port being free.
    const chart = join(client.dir, 'chart');
    cpSync(GUARD_CHART, chart, { recursive: true });
    const template = join(chart, 'templates/_webhooks.tpl');
    writeFileSync(template, readFileSync(template, 'utf8').replace('port: 9443', `port: ${own.guard.port}`));
    await helm('install', 'helm-guard', chart);
    client.addUser('guard', await client.token(HOME, 'helm-guard'));
    // There are no nodes, so the Service is pointed at the replica on loopback.
    const redirect = (spec: object) =>
      client.api.call('PATCH', pathOf('v1', 'services', HOME, 'helm-guard'), {
        body: { spec },
        contentType: 'application/merge-patch+json',
      });
    await redirect({ type: 'ExternalName', externalName: '127.0.0.1' });
    await own.guard.scale(1);

    const written = async () => (await readWebhookConfigurations(client.api)).map(({ webhooks }) => webhooks);
    const before = await written();
    await helm('upgrade', 'helm-guard', chart, '--set', 'replicas=3');
    expect(await written()).toEqual(before);
    const space = await Space.create(client, major);
    await ok(space.install('web'));
    await heldUpgrade(space);
    expect(await space.helm(['uninstall', 'web'], { user: 'bob' })).toMatchObject(refused('ReleaseBusy'));
    expect(await space.marker('web')).toBe('first');
  });
});
