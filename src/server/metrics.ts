import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

const GAUGES = {
  open_operations: 'Releases whose head is pending or uninstalling.',
  stuck_operations: 'Dead operations whose record had to be left.',
  overdue_operations: 'Operations that are silent, or whose hook has outlasted stale-after.',
  cache_age_seconds: 'Time since the stalest cache was known to be current.',
  certificate_expiry_timestamp_seconds: 'When the served certificate expires.',
  ready: 'Whether this replica is ready.',
};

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

  /** Each gauge is read when it is scraped. */
  observe(readers: Record<keyof typeof GAUGES, () => number>): void {
    for (const [name, help] of Object.entries(GAUGES)) {
      const read = readers[name as keyof typeof GAUGES];
      const gauge: Gauge = new Gauge({
        name: `helm_guard_${name}`,
        help,
        registers: [this.registry],
        collect: () => gauge.set(read()),
      });
    }
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `helm_guard_${name}`, help, labelNames, registers: [this.registry] });
  }
}
