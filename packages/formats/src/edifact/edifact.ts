import { z } from 'zod';
import { createEdiReadOptions } from '../edi/options.ts';
import { createEdiReader } from '../edi/reader.ts';
import { createEdiWriter } from '../edi/writer.ts';
import type { Format } from '../format.ts';
import { createEdifactEnvelopeBuilder, edifactWriteOptions } from './envelope-builder.ts';
import { createContrl } from './contrl.ts';
import { edifactDialect } from './dialect.ts';

const readOptions = z.strictObject(createEdiReadOptions(edifactDialect));

export const edifact: Format<typeof readOptions, typeof edifactWriteOptions> = {
  name: 'edifact',
  description: 'UN/EDIFACT interchanges. A record is a message, and an acknowledgement a CONTRL.',
  mediaType: 'application/edifact',
  extension: 'edi',
  readOptions,
  writeOptions: edifactWriteOptions,
  usesCounters: true,
  acknowledges: true,
  sampleReadOptions: { strict: false, test: 'accept' },
  reader: (options) => createEdiReader(edifactDialect, options, createContrl),
  writer: (options) => createEdiWriter(createEdifactEnvelopeBuilder(options), options),
};
