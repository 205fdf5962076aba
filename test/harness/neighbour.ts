import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { VALIDATING } from '../../src/kube/paths.js';
import { secret } from './objects.js';
import { freePort, until } from './processes.js';
import type { Space } from './space.js';

type Answer = (allowed: boolean) => void;

/** Someone else's webhook on the creates of Secrets in one namespace. A test decides when it answers, and how. */
export class Neighbour {
  readonly #space: Space;
  readonly #server: Server;
  readonly #waiting: ((answer: Answer) => void)[] = [];
  #asked = false;

  constructor(space: Space) {
    this.#space = space;
    const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(space.client.dir, name)));
    this.#server = createServer({ cert, key }, (request, response) => {
      void json(request).then((body) => {
        const { uid } = (body as { request: { uid: string } }).request;
        const answer: Answer = (allowed) => {
          const review = {
            apiVersion: 'admission.k8s.io/v1',
            kind: 'AdmissionReview',
            response: { uid, allowed },
          };
          response.setHeader('content-type', 'application/json').end(JSON.stringify(review));
        };
        this.#asked = true;
        const take = this.#waiting.shift() ?? (() => answer(true));
        take(answer);
      });
    });
  }

  static async start(space: Space): Promise<Neighbour> {
    const neighbour = new Neighbour(space);
    const port = await freePort();
    await once(neighbour.#server.listen(port, '127.0.0.1'), 'listening');
    const webhook = {
      name: 'neighbour.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      timeoutSeconds: 30,
      clientConfig: {
        url: `https://127.0.0.1:${port}/`,
        caBundle: readFileSync(join(space.client.dir, 'ca.crt'), 'base64'),
      },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': space.name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['CREATE'] }],
    };
    const { api } = space.client;
    await api.call('POST', VALIDATING, { body: { metadata: { name: space.name }, webhooks: [webhook] } });
    const body = secret('probe', {});
    const probe = () => api.call('POST', space.path(body, false), { body, query: { dryRun: 'All' } });
    await until('the other webhook', () => probe().then(() => neighbour.#asked));
    return neighbour;
  }

  /** Leaves the next request unanswered, and gives the function that answers it. */
  holdNext(): Promise<Answer> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async stop(): Promise<void> {
    await this.#space.client.api.call('DELETE', `${VALIDATING}/${this.#space.name}`);
    this.#server.close().closeAllConnections();
  }
}
