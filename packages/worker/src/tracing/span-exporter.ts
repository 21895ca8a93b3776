import {
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  createTraceState,
  TraceFlags,
  type Attributes,
  type Tracer,
} from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider, type SpanExporter } from '@opentelemetry/sdk-trace';
import { ErrorState, type Node } from '@yardmaster/node';
import { getErrorMessage } from '@yardmaster/protocol';
import { setTimeout as sleep } from 'node:timers/promises';

/** Further spans are dropped, so that a slow or unreachable collector delays no job. */
const MAX_QUEUED_SPANS = 16_384;
const EXPORT_INTERVAL_MS = 1000;
const SHUTDOWN_TIMEOUT_MS = 2000;

export interface SpanIds {
  traceId: string;
  spanId: string;
  parentId: string | undefined;
  tracestate: string | undefined;
}

export interface EndedSpan {
  name: string;
  startedAt: number;
  endedAt: number;
  attributes: Attributes;
  failed: boolean;
}

/**
 * Exports completed spans over OTLP. The caller supplies the ids, which are propagated before a span's times are known.
 */
export class JobSpanExporter {
  #provider: TracerProvider;
  #tracer: Tracer;
  #nextIds!: SpanIds;

  constructor({ settings, name, version, log, metrics }: Node) {
    const otlp = new OTLPTraceExporter({ url: settings.traceUrl });
    const errorState = new ErrorState(log, 'traces are exported again');
    const exporter: SpanExporter = {
      export: (spans, done) =>
        otlp.export(spans, (result) => {
          if (result.error)
            errorState.set(`cannot export traces to traceUrl, and drops them: ${getErrorMessage(result.error)}`);
          else errorState.clear();
          done(result);
        }),
      shutdown: () => otlp.shutdown(),
    };
    metrics.addGauge('yardmaster_trace_export_failing', 'Whether the last export of spans failed.', () =>
      Number(errorState.message !== null),
    );
    const serviceAttributes = { 'service.name': 'yardmaster', 'service.version': version, 'service.instance.id': name };
    this.#provider = new TracerProvider({
      resource: resourceFromAttributes(serviceAttributes).merge(detectResources({ detectors: [envDetector] })),
      idGenerator: { generateTraceId: () => this.#nextIds.traceId, generateSpanId: () => this.#nextIds.spanId },
      spanProcessors: [
        new BatchSpanProcessor({ exporter, maxQueueSize: MAX_QUEUED_SPANS, scheduledDelayMillis: EXPORT_INTERVAL_MS }),
      ],
    });
    this.#tracer = this.#provider.getTracer('yardmaster', version);
  }

  add(ids: SpanIds, { name, startedAt, endedAt, attributes, failed }: EndedSpan): void {
    const { traceId, parentId, tracestate } = (this.#nextIds = ids);
    const parent = parentId
      ? trace.setSpanContext(ROOT_CONTEXT, {
          traceId,
          spanId: parentId,
          traceFlags: TraceFlags.SAMPLED,
          traceState: createTraceState(tracestate),
        })
      : ROOT_CONTEXT;
    const span = this.#tracer.startSpan(
      name,
      { kind: SpanKind.CONSUMER, startTime: new Date(startedAt), attributes },
      parent,
    );
    if (failed) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(new Date(endedAt));
  }

  async close(): Promise<void> {
    await Promise.race([this.#provider.shutdown().catch(() => {}), sleep(SHUTDOWN_TIMEOUT_MS)]);
  }
}
