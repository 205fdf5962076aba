import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

/** No label holds a name, so the number of series is bounded. */
export class Metrics {
  readonly registry = new Registry();
  readonly reviews = this.#counter('reviews_total', 'Admission reviews by answer.', ['webhook', 'decision']);
  readonly findings = this.#counter('findings_total', 'Findings by message code and mode.', ['code', 'mode']);
  readonly recoveries = this.#counter('recoveries_total', 'Dead operations marked failed, by evidence.', [
    'cause',
  ]);
  readonly adoptions = this.#counter('adoptions_total', 'Objects adopted by policy.', ['via']);
  readonly apiCalls = this.#counter('api_requests_total', 'Requests to the API server.', ['method']);
  readonly latency = new Histogram({
    name: 'helm_guard_review_duration_seconds',
    help: 'Time from a parsed review to its answer.',
    labelNames: ['webhook'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2, 5, 10],
    registers: [this.registry],
  });

  constructor() {
    // The default resolution wakes the process a hundred times a second.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 1000 });
  }

  /** A gauge that is read when it is scraped. */
  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      name: `helm_guard_${name}`,
      help,
      registers: [],
      collect: () => gauge.set(read()),
    });
    this.registry.registerMetric(gauge);
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `helm_guard_${name}`, help, labelNames, registers: [this.registry] });
  }
}
