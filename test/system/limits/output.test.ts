import { createTestPayloads } from '../../../packages/engine/src/conversion/conversion.test-support.ts';
import { runConversion } from './conversion.ts';
import { testLimit, createNestedText, expectPeakMemoryBelow, createText } from './table.ts';

expectPeakMemoryBelow(1200);
const roughly = { roughly: true };

/** Discards the output, whose copies in the test would count towards the peak memory. */
const convertJson = (options: object, input: string) => {
  const write = async (chunks) => {
    for await (const _ of chunks);
    return Buffer.alloc(0);
  };
  return runConversion({ read: { format: 'json' }, write: options }, input, {
    payloads: { ...createTestPayloads(), write },
  });
};
testLimit(
  'One record, written as JSON or XML',
  /output of one record/,
  (size) => convertJson({ format: 'xml' }, `{"${createText(9996)}":[${'"",'.repeat(size / 10_000)}""]}`),
  roughly,
);
testLimit(
  'One record, written as JSON or XML',
  /output of one record/,
  (size) =>
    convertJson({ format: 'json', indent: 8 }, createNestedText(124, '{"a":', '}', `[${'0,'.repeat(size / 1003)}0]`)),
  roughly,
);
