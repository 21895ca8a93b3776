import { z } from 'zod';
import { readEncodingOption, writeEncodingOption } from '../text/charsets.ts';

const start = 'A-Z_a-z\\xc0-\\xd6\\xd8-\\xf6\\xf8-\\u02ff\\u0370-\\u037d\\u037f-\\u1fff\\u2c00-\\u2fef\\u3001-\\ud7ff';
const localName = `[${start}][\\u0300-\\u036f${start}0-9.\\xb7-]*`;

/** An element's or attribute's name, with or without a prefix. */
export const qualifiedName = new RegExp(`^(?:${localName}:)?${localName}$`);

const name = z.string().regex(qualifiedName, 'is not an XML name');

const schema = z
  .string()
  .min(1)
  .optional()
  .describe('An XSD file, relative to the files directory, against which the whole document must be valid.');

export const readOptions = z.strictObject({
  records: z
    .string()
    .refine(
      (path) => path.split('/').every((step) => qualifiedName.test(step)),
      'is not a name such as Order or Orders/Order',
    )
    .optional()
    .describe('The element whose content is a record, such as `Order` or `Open/Order`. Default: the root.'),
  lists: z.array(name).optional().describe('Elements that are a list even where they occur once.'),
  prefixes: z
    .boolean()
    .default(false)
    .describe('Keep prefixes in keys and namespace declarations as attributes, to write the document out again.'),
  schema,
  encoding: readEncodingOption,
});

export const writeOptions = z.strictObject({
  root: name
    .optional()
    .describe('The root element. Default: that of an XML input, else `records` (`record` for one document).'),
  records: name
    .optional()
    .describe('The element around each record. Default: that of an XML input, else `record`. One document needs none.'),
  namespace: z.string().min(1).optional().describe('The namespace of names without a prefix.'),
  namespaces: z
    .record(z.string().regex(new RegExp(`^${localName}$`), 'is not a prefix'), z.string().min(1))
    .optional()
    .describe('Namespaces by prefix, for keys such as `cbc:ID`. They are declared on the root.'),
  attributes: z.record(name, z.string()).optional().describe('Fixed attributes of the root.'),
  order: z
    .record(name, z.array(name))
    .optional()
    .describe("For an element, the order of its children. Others follow. Default: the order of the record's fields."),
  indent: z.int().min(0).max(8).default(2).describe('Spaces for each level. With 0, the elements are on one line.'),
  declaration: z.boolean().default(true).describe('Start with `<?xml ...?>`.'),
  schema,
  encoding: writeEncodingOption,
});

export type XmlReadOptions = z.output<typeof readOptions>;
export type XmlWriteOptions = z.output<typeof writeOptions>;
