import { DataError, withLocation, quoteValue } from '../data-error.ts';
import type { WriteContext, Writer } from '../format.ts';
import { isUtf8Name } from '../text/charsets.ts';
import { createEncoder } from '../text/encoding.ts';
import { isPlainObject } from '../values/writable.ts';
import { ElementWriter, outermostScope, extendScope, type Target } from './elements.ts';
import type { XmlWriteOptions } from './options.ts';
import { XmlOutput } from './output.ts';
import { SchemaCheck } from './schema-check.ts';

export function createXmlWriter(options: XmlWriteOptions): (context: WriteContext) => Writer {
  const encode = createEncoder(options.encoding);
  const elements = new ElementWriter(options);
  // No parser could read another encoding without a declaration.
  const declares = options.declaration || !isUtf8Name(options.encoding);
  const charset = isUtf8Name(options.encoding) ? 'UTF-8' : options.encoding.toUpperCase();
  const prolog = declares ? `<?xml version="1.0" encoding="${charset}"?>\n` : '';
  const explicitAttributes = {
    ...(options.namespace && { '@xmlns': options.namespace }),
    ...withKeyPrefix('@xmlns:', options.namespaces),
    ...withKeyPrefix('@', options.attributes),
  };

  return (context) => {
    const isSingleDocument = context.single && options.records === undefined;
    const root =
      options.root ??
      (context.single ? context.elements?.record : undefined) ??
      context.elements?.root ??
      (isSingleDocument ? 'record' : 'records');
    const recordName = options.records ?? context.elements?.record ?? 'record';
    const attributes = { ...withKeyPrefix('@', context.elements?.declarations), ...explicitAttributes };
    const scope = extendScope(attributes, outermostScope);
    const schema = options.schema ? new SchemaCheck(options.schema, context.filesRoot, 'output line') : undefined;
    let count = 0;
    let hasStarted = false;

    const encodeChunk = (text: string): Buffer => {
      schema?.add(text);
      const bytes = encode(text, !hasStarted);
      hasStarted = true;
      return bytes;
    };

    const writeRecord = (target: Target, record: unknown): void => {
      if (++count > 1 && isSingleDocument) throw new DataError('an XML document cannot have a second root');
      if (!isSingleDocument) return elements.writeElement(target, recordName, record, 1, scope);
      if (Array.isArray(record))
        throw new DataError('the root cannot be a list; give its items a field, or split them');
      const content = isPlainObject(record) ? record : { '#text': record };
      elements.writeElement(target, root, { ...attributes, ...content, ...explicitAttributes }, 0, scope);
    };

    return {
      push(records, last) {
        const stripped = options.root === undefined ? context.elements?.stripped : undefined;
        if (stripped !== undefined) {
          const hint = 'set read.prefixes to keep namespaces, or write.root to write a document of your own';
          throw new DataError(`the output would lose the namespace of the input's ${quoteValue(stripped)}; ${hint}`);
        }
        const output = new XmlOutput(encodeChunk);
        const target = { output, nilKeys: context.elements?.nilKeys };
        if (!hasStarted) {
          output.add(prolog);
          if (!isSingleDocument) {
            elements.writeStartTag(output, root, attributes, scope);
            output.add('>');
          }
        }
        try {
          for (const record of records) writeRecord(target, record);
        } catch (error) {
          throw withLocation(error, { text: `output record ${count}` });
        }
        if (last && !isSingleDocument) output.add(`${count > 0 ? elements.getIndentation(0) : ''}</${root}>`);
        if (last && isSingleDocument && count === 0) writeRecord(target, null);
        if (last) output.add('\n');
        const bytes = output.toBytes();
        return last && schema ? schema.yieldIfValid(bytes) : bytes;
      },
    };
  };
}

function withKeyPrefix(prefix: string, values: Readonly<Record<string, string>> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key, value]));
}
