import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from './processes.js';

/** A TCP relay on loopback. It stands for a Service in front of replicas, or for a network that can fail. */
export class Relay {
  port = 0;
  targets: number[];
  #turn = 0;
  #stalled = false;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true, pauseOnConnect: true }, (client) => this.#accept(client));

  constructor(targets: number[]) {
    this.targets = targets;
  }

  static async start(targets: number[] = [], port?: number): Promise<Relay> {
    const relay = new Relay(targets);
    relay.port = port ?? (await freePort());
    await once(relay.#server.listen(relay.port, '127.0.0.1'), 'listening');
    return relay;
  }

  /** Open connections stay open and carry nothing more. With `all`, so do new ones until `reset`. */
  stall(all = false): void {
    this.#stalled = all;
    for (const socket of this.#sockets) socket.unpipe().pause();
  }

  reset(): void {
    this.#stalled = false;
    for (const socket of this.#sockets) socket.resetAndDestroy();
  }

  stop(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.on('error', () => undefined).once('close', () => this.#sockets.delete(socket));
  }

  #accept(client: Socket): void {
    this.#track(client);
    if (this.#stalled) return;
    const port = this.targets[this.#turn++ % this.targets.length];
    if (!port) return void client.destroy();
    const upstream = this.#track(connect({ port, host: '127.0.0.1', noDelay: true }));
    client.pipe(upstream).pipe(client);
    upstream.once('error', () => client.destroy());
    client.once('close', () => upstream.destroy());
  }
}
