const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}(-.*)?$/;
const TRACEPARENT_LENGTH = 55;
const TRACESTATE = /^[\t -~]{1,512}$/;

/** A job's parent span, as W3C Trace Context headers. */
export interface TraceContext {
  traceparent: string;
  tracestate?: string;
}

/** Parses W3C Trace Context `headers`. As the standard requires, a malformed value is ignored. */
export function parseTraceContext(
  headers: Record<string, unknown> | TraceContext | undefined,
): TraceContext | undefined {
  const [header, version, extraFields] =
    (typeof headers?.traceparent === 'string' && TRACEPARENT.exec(headers.traceparent)) || [];
  if (!header || (version === '00' && extraFields !== undefined)) return undefined;
  const traceparent = `00${header.slice(2, TRACEPARENT_LENGTH)}`;
  const { tracestate } = headers!;
  return typeof tracestate === 'string' && TRACESTATE.test(tracestate) ? { traceparent, tracestate } : { traceparent };
}
