// Loaded only where `traceUrl` is set. It wraps the runner from outside, so the path of a job has no hooks for it.
import { hash } from 'node:crypto';
import { RandomIdGenerator } from '@opentelemetry/sdk-trace';
import { JobRunner, type JobReporter, type JobRun } from '@yardmaster/engine';
import type { Node } from '@yardmaster/node';
import {
  getChildId,
  getRootId,
  parseTraceContext,
  type Report,
  type TraceContext,
  type Work,
} from '@yardmaster/protocol';
import { JobSpanExporter, type SpanIds } from './span-exporter.ts';

/** The trace context of one attempt. */
interface AttemptTrace {
  /** The context propagated to child jobs and HTTP responses. */
  childContext: TraceContext;
  /** Absent if the caller does not record this trace. */
  span?: SpanIds;
}

type TracedJob = Pick<Work, 'id' | 'profile' | 'info' | 'attempts'>;

/** Records a span for each attempt, and makes it the parent span of the attempt's child jobs. */
export class TracedRunner extends JobRunner {
  #node: Node;
  #spans: JobSpanExporter;
  #ids = new RandomIdGenerator();

  constructor(node: Node, ...runner: ConstructorParameters<typeof JobRunner>) {
    super(...runner);
    this.#node = node;
    this.#spans = new JobSpanExporter(node);
  }

  override start(work: Work, reporter: JobReporter): JobRun {
    const attemptTrace = this.#createAttemptTrace(work);
    if (!attemptTrace) return super.start(work, reporter);
    return super.start(
      { ...work, info: { ...work.info, trace: attemptTrace.childContext } },
      {
        progress: (report) => reporter.progress(this.#traceReport(work, attemptTrace, report)),
        end: (report) => reporter.end(this.#traceReport(work, attemptTrace, report)),
      },
    );
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), this.#spans.close()]);
  }

  #createAttemptTrace({ id, info }: TracedJob): AttemptTrace | undefined {
    const parent = info?.trace ?? parseTraceContext(info?.headers);
    const [, traceId = this.#getChainTraceId(id), parentId, flags = '01'] = parent?.traceparent.split('-') ?? [];
    if (!traceId) return undefined;
    if (parent && Number.parseInt(flags, 16) % 2 === 0) return { childContext: parent };
    const spanId = this.#ids.generateSpanId();
    return {
      childContext: { ...parent, traceparent: `00-${traceId}-${spanId}-01` },
      span: { traceId, spanId, parentId, tracestate: parent?.tracestate },
    };
  }

  /** Derives the trace id and sampling decision from the root job id, so that retries on any worker share a trace. */
  #getChainTraceId(job: string): string | undefined {
    const { clusterId, settings } = this.#node;
    const traceId = hash('sha256', `${clusterId} ${getRootId(job)}`).slice(0, 32);
    return Number.parseInt(traceId.slice(-8), 16) % settings.traceOneIn === 0 ? traceId : undefined;
  }

  #traceReport(job: TracedJob, { childContext, span }: AttemptTrace, report: Report): Report {
    for (const child of report.children ?? []) {
      child.info = { ...child.info, trace: childContext };
      if (!child.report) continue;
      const childJob = { id: getChildId(job.id, child.step), profile: child.profile, info: child.info };
      this.#traceReport(childJob, this.#createAttemptTrace(childJob)!, child.report);
    }
    if (span && report.status !== 'progress') this.#recordSpan(span, job, report);
    return report;
  }

  /** An error's message may quote the data, so only its kind leaves the cluster. */
  #recordSpan(span: SpanIds, { id, profile, attempts = 0 }: TracedJob, report: Report): void {
    const { status, gate, version, error, detail, startedAt, endedAt } = report;
    const attributes = {
      'yardmaster.job.id': id,
      'yardmaster.job.attempt': attempts + 1,
      'yardmaster.job.outcome': gate ? 'waiting' : status,
      'yardmaster.profile': profile,
      'yardmaster.profile.version': version,
      'yardmaster.responses': detail?.responses?.map((response) => `${response.type} ${response.status}`),
      'error.type': error?.kind,
    };
    this.#spans.add(span, { name: `run ${profile}`, startedAt, endedAt, attributes, failed: error !== undefined });
  }
}
