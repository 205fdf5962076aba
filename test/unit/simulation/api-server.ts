import type { Attempt, Request, Result } from './actors.js';
import { chance, hop, sleep, upTo } from './clock.js';
import type { GuardPod } from './guard-pod.js';
import { isReviewed, type AdmissionResponse } from './replica.js';
import { KINDS, NAMESPACE, prepare } from './store.js';
import { REQUEST_TIMEOUT, type World } from './world.js';

const CODES = { stored: 200, refused: 403, 'not found': 404, exists: 409, lost: 504, outage: 500 };
const OPTION_KINDS = { CREATE: 'CreateOptions', UPDATE: 'UpdateOptions', DELETE: 'DeleteOptions' };

function reviewOf({ actor, verb, plural, name, options, old, object }: Attempt): object {
  const { apiVersion, kind } = KINDS[plural];
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const request = {
    uid: `review-${upTo(2 ** 32)}`,
    kind: { group, version: 'v1', kind },
    resource: { group, version: 'v1', resource: plural },
    name,
    namespace: NAMESPACE,
    operation: verb,
    userInfo: actor.user,
    object: object ?? null,
    oldObject: old ?? null,
    dryRun: false,
    options: { apiVersion: 'meta.k8s.io/v1', kind: OPTION_KINDS[verb], ...options },
  };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
}

/** The way of a client's write through admission into the store. */
export class ApiServer {
  readonly #world: World;
  readonly #pods: GuardPod[];

  constructor(world: World, pods: GuardPod[]) {
    this.#world = world;
    this.#pods = pods;
  }

  async write(request: Request): Promise<Result> {
    await hop();
    const result = await this.#handle(request);
    this.#world.referee.answered(request, result);
    await hop();
    return result;
  }

  async #handle(request: Request): Promise<Result> {
    const { store, referee, trace, faults } = this.#world;
    const { verb, plural, name } = request;
    const deadline = Date.now() + REQUEST_TIMEOUT;
    // Validating webhooks run side by side, so a slow neighbour delays our refusals as well.
    const neighbour = Date.now() + (chance(faults.late) ? upTo(REQUEST_TIMEOUT - 500) : 0);
    const warnings: string[] = [];
    for (;;) {
      const old = verb === 'CREATE' ? undefined : store.get(plural, name);
      const end = (outcome: Result['outcome'], status?: AdmissionResponse['status']): Result => {
        return {
          outcome,
          code: status?.code ?? CODES[outcome],
          message: status?.message ?? '',
          warnings,
          old,
        };
      };
      if (verb !== 'CREATE' && !old) return end('not found');
      const built = request.build?.(old);
      const object = built && prepare(plural, built, old, request.options?.fieldManager ?? 'helm');
      const pod = this.#pick();
      const attempt = { ...request, old, object, lag: Math.max(pod.lag.leases, pod.lag.records) };

      const limitBefore = referee.admitting(attempt);
      const response = await this.#ask(pod, attempt);
      const limit = limitBefore ?? referee.admitting(attempt);
      warnings.push(...(response?.warnings ?? []));
      if (response?.allowed === false) referee.refused(attempt, response.status?.message ?? '');
      const delay = neighbour - Date.now();
      if (delay > 0) {
        trace.note('late store', `${request.actor.name} waits ${delay} ms to ${verb} ${name}`);
        await sleep(delay);
      }
      if (!response && !faults.failOpen) return end('outage');
      if (response?.allowed === false) return end('refused', response.status);
      if (Date.now() > deadline || chance(faults.loss)) return end('lost');

      if (store.get(plural, name) !== old) {
        if (verb === 'CREATE') return end('exists');
        trace.note('reviewed again', name);
        continue;
      }
      referee.storing(attempt, limit, response !== undefined);
      if (object) store.commit(plural, object);
      else if (old) store.remove(plural, old);
      return end('stored');
    }
  }

  /** Endpoints follow readiness with a delay, so now and then a review goes to a replica that is down. */
  #pick(): GuardPod {
    const ready = this.#pods.filter((pod) => pod.ready);
    const pods = ready.length && chance(0.9) ? ready : this.#pods;
    return pods[upTo(pods.length)]!;
  }

  async #ask(pod: GuardPod, attempt: Attempt): Promise<AdmissionResponse | undefined> {
    if (!isReviewed(attempt, this.#world.store)) return { uid: '', allowed: true };
    await hop();
    const response = await pod.review(reviewOf(attempt));
    await hop();
    return response;
  }
}
