import type { Format } from '../format.ts';
import { readOptions, writeOptions } from './options.ts';
import { createXmlReader } from './reader.ts';
import { createXmlWriter } from './writer.ts';

export const xml: Format<typeof readOptions, typeof writeOptions> = {
  name: 'xml',
  description:
    "A record is the root's content, or that of each element named by `records`. " +
    'Attributes are `@name`, text beside them is `#text`, repeated elements are a list, and all values are text.',
  mediaType: 'application/xml',
  extension: 'xml',
  readOptions,
  writeOptions,
  reader: createXmlReader,
  writer: createXmlWriter,
};
