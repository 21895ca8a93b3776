import { z } from 'zod';
import { createEdiReadOptions } from '../edi/options.ts';
import { createEdiReader } from '../edi/reader.ts';
import { createEdiWriter } from '../edi/writer.ts';
import type { Format } from '../format.ts';
import { createAcknowledger, type AcknowledgementType } from './acknowledgement.ts';
import { createX12EnvelopeBuilder, x12WriteOptions } from './envelope-builder.ts';
import { x12Dialect } from './dialect.ts';

const readOptions = z.strictObject({
  ...createEdiReadOptions(x12Dialect),
  acknowledgement: z
    .literal([997, 999, '997', '999'])
    .default(997)
    .describe('What a profile with `acknowledge` sends for each group.'),
});

export const x12: Format<typeof readOptions, typeof x12WriteOptions> = {
  name: 'x12',
  description: 'ASC X12 interchanges. A record is a transaction set, and an acknowledgement a 997 or 999.',
  mediaType: 'application/edi-x12',
  extension: 'x12',
  readOptions,
  writeOptions: x12WriteOptions,
  usesCounters: true,
  acknowledges: true,
  sampleReadOptions: { strict: false, test: 'accept' },
  reader: (options) =>
    createEdiReader(x12Dialect, options, createAcknowledger(String(options.acknowledgement) as AcknowledgementType)),
  writer: (options) => createEdiWriter(createX12EnvelopeBuilder(options), options),
};
