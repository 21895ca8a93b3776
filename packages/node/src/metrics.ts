import type { Registry } from 'prom-client';

export type Prometheus = typeof import('prom-client');

/** The node's Prometheus metrics. `prom-client` is imported on the first scrape, which keeps it out of startup. */
export class Metrics {
  #definitions: ((prometheus: Prometheus, registry: Registry) => void)[] = [];
  #registry: Promise<Registry> | undefined;

  /** `define` makes metrics that read their values in `collect`. Call this while the node starts. */
  add(define: (prometheus: Prometheus, registry: Registry) => void): void {
    this.#definitions.push(define);
    this.#registry = undefined;
  }

  addGauge(name: string, help: string, read: () => number, labels: Record<string, string> = {}): void {
    this.add(({ Gauge }, registry) => {
      const gauge: InstanceType<typeof Gauge> = new Gauge({
        name,
        help,
        labelNames: Object.keys(labels),
        registers: [registry],
        collect: () => gauge.set(labels, read()),
      });
    });
  }

  /** `read` gives the counts since the node started, by the label's value. */
  addCounter(name: string, help: string, label: string, read: () => Record<string, number>): void {
    this.add(({ Counter }, registry) => {
      const counter: InstanceType<typeof Counter> = new Counter({
        name,
        help,
        labelNames: [label],
        registers: [registry],
        collect() {
          counter.reset();
          for (const [value, count] of Object.entries(read())) counter.inc({ [label]: value }, count);
        },
      });
    });
  }

  async scrape(): Promise<{ contentType: string; text: string }> {
    const registry = await (this.#registry ??= this.#createRegistry());
    return { contentType: registry.contentType, text: await registry.metrics() };
  }

  async #createRegistry(): Promise<Registry> {
    const prometheus = await import('prom-client');
    const registry = new prometheus.Registry();
    prometheus.collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
    // These gauges have the `_total` suffix of counters. Their per-type variants remain.
    for (const kind of ['handles', 'requests', 'resources']) registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    for (const define of this.#definitions) define(prometheus, registry);
    return registry;
  }
}
