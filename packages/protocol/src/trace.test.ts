import { expect, test } from 'vitest';
import { parseTraceContext } from './trace.ts';

const IDS = `${'a1'.repeat(16)}-${'b2'.repeat(8)}`;

test('a later version is parsed as version 00', () => {
  expect(parseTraceContext({ traceparent: `01-${IDS}-01-more`, tracestate: 'a=1' })).toEqual({
    traceparent: `00-${IDS}-01`,
    tracestate: 'a=1',
  });
});

test.each([
  undefined,
  7,
  '',
  `ff-${IDS}-01`,
  `00-${IDS}-01-more`,
  `00-${IDS.toUpperCase()}-01`,
  `00-${'0'.repeat(32)}-${'b2'.repeat(8)}-01`,
  `00-${'a1'.repeat(16)}-${'0'.repeat(16)}-01`,
  `00-${IDS}-01\n`,
])('the traceparent %j is ignored', (traceparent) => {
  expect(parseTraceContext({ traceparent })).toBeUndefined();
});

test.each(['a=1\r\nb: 2', 'a='.padEnd(513, 'x')])(
  'a tracestate that is not a valid header value is omitted',
  (tracestate) => {
    expect(parseTraceContext({ traceparent: `00-${IDS}-01`, tracestate })).toEqual({ traceparent: `00-${IDS}-01` });
  },
);
