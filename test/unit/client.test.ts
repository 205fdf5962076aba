import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { Kube } from '../../src/kube/client.js';
import type { Connection } from '../../src/kube/connection.js';

/** A client of a server on loopback that answers 429 this many times. */
async function clientOfBusyServer(refusals: number, timeout: number): Promise<Kube> {
  const server = createServer((_request, response) => {
    response.writeHead(refusals-- > 0 ? 429 : 200, { 'content-type': 'text/plain' }).end('{"metadata":{}}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const connection = {
    server: new URL(`http://127.0.0.1:${port}`),
    options: async () => ({ hostname: '127.0.0.1', port }),
    dropIdle: () => undefined,
  };
  return new Kube(connection as unknown as Connection, timeout);
}

it('asks a busy API server again', async () => {
  expect(await (await clientOfBusyServer(2, 30_000)).call('GET', '/api')).toEqual({ metadata: {} });
});

it('gives up when the next try would miss the deadline', async () => {
  await expect((await clientOfBusyServer(Infinity, 2500)).call('GET', '/api')).rejects.toMatchObject({
    status: 429,
  });
});
