import type { Format } from '../format.ts';
import { XlsxReader, xlsxReadOptions } from './reader.ts';
import { XlsxWriter, xlsxWriteOptions } from './writer.ts';

export const xlsx: Format<typeof xlsxReadOptions, typeof xlsxWriteOptions> = {
  name: 'xlsx',
  description: 'An Excel workbook. A record is a row of one worksheet.',
  mediaType: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
  extension: 'xlsx',
  readOptions: xlsxReadOptions,
  writeOptions: xlsxWriteOptions,
  isZipContainer: true,
  reader: (options) => (context) => new XlsxReader(options, context),
  writer: (options) => (context) => new XlsxWriter(options, context),
};
