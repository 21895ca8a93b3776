import type { Format } from '../format.ts';
import { findLastLineEnd } from '../text/lines.ts';
import { fixedReadOptions, fixedWriteOptions } from './options.ts';
import { createFixedReader } from './reader.ts';
import { createFixedWriter } from './writer.ts';

export const fixed: Format<typeof fixedReadOptions, typeof fixedWriteOptions> = {
  name: 'fixed',
  description: 'Records whose fields are at fixed positions.',
  mediaType: 'text/plain',
  extension: 'txt',
  readOptions: fixedReadOptions,
  writeOptions: fixedWriteOptions,
  reader: createFixedReader,
  writer: createFixedWriter,
  cuts: () => findLastLineEnd,
};
