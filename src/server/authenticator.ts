import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import type { Webhook, WebhookConfiguration } from '../cluster/configurations.js';
import { graceOf, isSecretPath, secretPathOf } from '../controllers/webhook-paths.js';
import { sharedRead } from '../kube/shared-read.js';
import type { Settings } from '../policy/settings.js';

/** Anyone can make us read the configurations by sending a wrong path, so it happens at most this often. */
const REREAD_INTERVAL = 200;

function hasCertificate(socket: TLSSocket, { ca, names }: Settings['clientCertificates']): boolean {
  // Without an authority of ours, Node checks a certificate against the public ones.
  return Boolean(ca) && socket.authorized && names.includes(String(socket.getPeerCertificate().subject.CN));
}

/** Tells a request of an API server from anyone else's, by its client certificate or the secret in its path. */
export class Authenticator {
  readonly #settings: () => Settings;
  readonly #reread: () => Promise<void>;
  /** The paths in the configurations, and those that were replaced a moment ago. */
  readonly #paths = new Map<string, { webhook: Webhook; until: number }>();
  #lastRead = 0;

  constructor(settings: () => Settings, read: () => Promise<WebhookConfiguration[]>) {
    this.#settings = settings;
    this.#reread = sharedRead(async () => {
      await sleep(Math.max(0, this.#lastRead + REREAD_INTERVAL - Date.now()));
      this.#lastRead = Date.now();
      this.learn(await read());
    });
  }

  /** Takes the configurations as they are now. */
  learn(configurations: WebhookConfiguration[]): void {
    const now = Date.now();
    for (const [path, known] of this.#paths) {
      known.until = Math.min(known.until, now + graceOf(known.webhook));
      if (known.until < now) this.#paths.delete(path);
    }
    for (const webhook of configurations.flatMap(({ webhooks = [] }) => webhooks)) {
      const path = secretPathOf(webhook);
      if (path) this.#paths.set(path, { webhook, until: Infinity });
    }
  }

  /** It answers at once for a sender that is known, which spares the usual review a promise. */
  isApiServer(path: string, socket: TLSSocket): boolean | Promise<boolean> {
    const { clientCertificates } = this.#settings();
    if (hasCertificate(socket, clientCertificates)) return true;
    if (clientCertificates.required) return false;
    const isKnown = (): boolean => (this.#paths.get(path)?.until ?? 0) > Date.now();
    // An API server may learn of a new path before our watch does.
    return isKnown() || (isSecretPath(path) && this.#reread().then(isKnown, () => false));
  }
}
