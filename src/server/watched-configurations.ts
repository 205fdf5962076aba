import type { WebhookConfiguration } from '../cluster/configurations.js';
import { isPrevious, secretPathOf } from '../controllers/webhook-paths.js';
import { byName, MUTATING, VALIDATING } from '../kube/paths.js';
import type { Sink, WatchTarget } from '../kube/watch.js';
import { INSTALLATION } from '../policy/settings.js';

/** The two webhook configurations, as their watches show them. */
export class WatchedConfigurations {
  readonly watches: [WatchTarget, Sink<WebhookConfiguration>][];
  readonly #byCollection = new Map<string, WebhookConfiguration | undefined>();

  constructor(onChange: () => void) {
    this.watches = [VALIDATING, MUTATING].map((path) => {
      const set = (configuration: WebhookConfiguration | undefined): void => {
        this.#byCollection.set(path, configuration);
        onChange();
      };
      const sink: Sink<WebhookConfiguration> = {
        put: set,
        remove: () => set(undefined),
        retain: (uids) => (uids.size ? undefined : set(undefined)),
      };
      return [{ path, query: { fieldSelector: byName(INSTALLATION) } }, sink];
    });
  }

  get all(): WebhookConfiguration[] {
    return [...this.#byCollection.values()].filter((configuration) => configuration !== undefined);
  }

  /** Deleting the validating configuration is the off switch. */
  get installed(): boolean {
    return this.#byCollection.get(VALIDATING) !== undefined;
  }

  get obstacle(): string | undefined {
    const complete = this.all
      .flatMap(({ webhooks = [] }) => webhooks)
      .every((webhook) => isPrevious(webhook) || secretPathOf(webhook));
    return complete ? undefined : 'the webhook configurations have no secret paths yet';
  }
}
