import type { Format } from '../format.ts';
import { createCsvSplitFinder } from './split-finder.ts';
import { readOptions, writeOptions } from './options.ts';
import { CsvReader } from './reader.ts';
import { createCsvWriter } from './writer.ts';

export const csv: Format<typeof readOptions, typeof writeOptions> = {
  name: 'csv',
  description: 'A record is a row, keyed by the header. Values are text unless `columns` gives them a type.',
  mediaType: 'text/csv',
  extension: 'csv',
  readOptions,
  writeOptions,
  reader: (options) => (context) => new CsvReader(options, context),
  writer: createCsvWriter,
  cuts: createCsvSplitFinder,
};
