import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import type { ControlPlane } from '../harness/control-plane.js';
import { parseWrite, type Answer, type Write } from './write.js';

/** Decides when a write is sent on, and what its sender is told. */
export type Intercept = (write: Write, send: () => Promise<Answer>) => Promise<Answer>;

/** Stands between the commands and one API server. Each command has a token that only the proxy knows. */
export class Proxy {
  readonly #port: number;
  readonly #agent: Agent;
  readonly #server: Server;
  readonly #callers = new Map<string, { token: string; intercept: Intercept }>();

  constructor({ dir, port }: ControlPlane) {
    const file = (name: string) => readFileSync(join(dir, name));
    this.#port = port;
    // An idle connection is dropped long before the API server would close it under a request.
    this.#agent = new Agent({ keepAlive: true, timeout: 30_000, ca: file('ca.crt') });
    const options = { cert: file('tls.crt'), key: file('tls.key'), keepAliveTimeout: 0 };
    this.#server = createServer(options, (incoming, response) => {
      this.#serve(incoming, response).catch((error) => response.writeHead(502).end(String(error)));
    });
  }

  /** Gives the proxy's URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Gives a token that stands for the real `token`. */
  register(token: string, intercept: Intercept): string {
    const alias = randomUUID();
    this.#callers.set(alias, { token, intercept });
    return alias;
  }

  forget(alias: string): void {
    this.#callers.delete(alias);
  }

  stop(): void {
    this.#server.close().closeAllConnections();
    this.#agent.destroy();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '/' } = incoming;
    const caller = this.#callers.get(incoming.headers.authorization?.replace('Bearer ', '') ?? '');
    if (!caller) return void response.writeHead(401).end();
    const body = await buffer(incoming);
    const forward = (overrides = {}) =>
      new Promise<IncomingMessage>((resolve, reject) => {
        const headers = { ...incoming.headers, authorization: `Bearer ${caller.token}`, ...overrides };
        const options = {
          host: '127.0.0.1',
          port: this.#port,
          agent: this.#agent,
          method,
          path: url,
          headers,
        };
        request(options, resolve).on('error', reject).end(body);
      });
    if (method === 'GET') {
      const upstream = await forward();
      response.writeHead(upstream.statusCode!, upstream.headers);
      if (url.includes('watch=')) response.flushHeaders();
      // A watch ends only when its client leaves.
      if (response.destroyed) upstream.destroy();
      response.once('close', () => upstream.complete || upstream.destroy());
      upstream.on('error', () => response.destroy()).pipe(response);
      return;
    }
    const answer = await caller.intercept(parseWrite(method, url, body), async () => {
      // The judge reads the answers, and Kubernetes clients decode whichever format they are given.
      const upstream = await forward({ accept: 'application/json', 'accept-encoding': 'identity' });
      return { code: upstream.statusCode!, body: await text(upstream) };
    });
    response.writeHead(answer.code, { 'content-type': 'application/json' }).end(answer.body);
  }
}
