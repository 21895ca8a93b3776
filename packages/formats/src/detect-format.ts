import { isUtf8 } from 'node:buffer';
import { csv } from './csv/csv.ts';
import { DataError } from './data-error.ts';
import type { ReadContext, RecordBatch } from './format.ts';
import { parseJson } from './json/parse.ts';
import { MissingHeaderError } from './table/missing-header.ts';
import { proposeColumns } from './table/proposal.ts';
import { Decoder } from './text/decoding.ts';
import { isPlainObject } from './values/writable.ts';
import { xml } from './xml/xml.ts';

/** A profile's `read`. An archive has only its `wrapper`: detect the format of what it holds. */
export type ProposedRead = { format?: string; wrapper?: 'gzip' | 'zip' } & Record<string, unknown>;

const context: ReadContext = {
  fields: { required: [], optional: [] },
  counters: { next: () => Promise.reject(new Error('a sample takes no control numbers')) },
};

const MAX_SAMPLE_BYTES = 1024 * 1024;

/** Proposes `read` options for a sample. The file `name` is used only if the content is ambiguous. */
export function detectFormat(bytes: Uint8Array, name = ''): ProposedRead {
  const signature = Buffer.from(bytes.subarray(0, MAX_SAMPLE_BYTES)).toString('latin1');
  if (signature.startsWith('\x1f\x8b')) return { wrapper: 'gzip' };
  if (signature.startsWith('PK\x03\x04')) {
    const isWorkbook = /\.xls[xm]$/i.test(name) || (!/\.zip$/i.test(name) && signature.includes('xl/workbook'));
    return isWorkbook ? { format: 'xlsx' } : { wrapper: 'zip' };
  }
  const start = signature.replace(/^(?:\xef\xbb\xbf)?\s*/, '');
  if (/^(?:UNA[^\w\s]{2}|UN[BH]\+)/.test(start)) return { format: 'edifact' };
  if (/^ISA\W\d\d\W/.test(start)) return { format: 'x12' };

  const isComplete = bytes.length <= MAX_SAMPLE_BYTES;
  const sample = bytes.subarray(0, MAX_SAMPLE_BYTES);
  const isUnicode =
    /^(?:\xff\xfe|\xfe\xff)/.test(signature) ||
    isUtf8(isComplete ? sample : sample.subarray(0, signature.search(/[\x80-\xff]{0,3}$/)));
  const encoding = isUnicode ? undefined : 'windows-1252';
  const text = new Decoder(encoding).push(sample, isComplete).trimStart();
  if (text.startsWith('<')) return { format: 'xml', ...detectXmlRecords(bytes) };
  const read =
    /^[[{]/.test(text) && !/\.(?:csv|tsv|log)$/i.test(name)
      ? detectJsonFormat(text, isComplete, name)
      : detectTableFormat(text, isComplete, name);
  return encoding ? { ...read, encoding } : read;
}

/** A `DataError` in the sample only makes the proposal less specific. The profile's first job reports it. */
function ignoreDataError<Value>(operation: () => Value): Value | undefined {
  try {
    return operation();
  } catch (error) {
    if (error instanceof DataError) return undefined;
    throw error;
  }
}

function detectJsonFormat(text: string, isComplete: boolean, name: string): ProposedRead {
  const [first, second] = text.split('\n').filter((line) => line.trim() !== '');
  const hasValueLines = second !== undefined && ignoreDataError(() => parseJson(first!)) !== undefined;
  if (hasValueLines || /\.(?:jsonl|ndjson)$/i.test(name)) return { format: 'jsonl' };
  if (text[0] === '[') return { format: 'json' };
  const records = isComplete
    ? findRecordListPath(ignoreDataError(() => parseJson(text)))?.join('.')
    : /^\{[^{[]*"([^".]+)"\s*:\s*\[/.exec(text)?.[1];
  return records ? { format: 'json', records } : { format: 'json' };
}

function detectXmlRecords(bytes: Uint8Array): { records?: string } {
  const reader = xml.reader(xml.readOptions.parse({}))(context);
  const document = ignoreDataError(() => (reader.push(bytes, true) as RecordBatch).records[0]);
  const records = findRecordListPath(document)?.at(-1);
  if (records) return { records };
  // `<Orders>` holds `<Order>` even if the sample has only one, or is too large to read whole.
  const singular = reader.shape.elements?.root.replace(/(?:s|List)$/, '');
  const opening = new RegExp(`<(?:\\w+:)?${singular}[\\s>]`);
  return singular !== reader.shape.elements?.root &&
    opening.test(Buffer.from(bytes.subarray(0, MAX_SAMPLE_BYTES)).toString())
    ? { records: singular }
    : {};
}

/**
 * Returns the path of the list that `document` only wraps. An order with its lines is one record, and has no such path.
 */
function findRecordListPath(document: unknown): string[] | undefined {
  if (!isPlainObject(document)) return undefined;
  const keys = Object.keys(document).filter(
    (key) => !/^@|^(?:meta|metadata|links|next|total|count|page|type|status|ok)$/i.test(key),
  );
  const key =
    keys.length === 1 ? keys[0]! : keys.find((candidate) => /^(?:data|records|results|rows|value)$/.test(candidate));
  if (key === undefined || key.includes('.')) return undefined;
  const value = document[key];
  if (Array.isArray(value)) return value.every(isPlainObject) ? [key] : undefined;
  const nestedPath = findRecordListPath(value);
  return nestedPath && [key, ...nestedPath];
}

/** `header` holds the names that are proposed for a sample without a header row. */
function detectTableFormat(text: string, isComplete: boolean, name: string, header?: string[]): ProposedRead {
  const lines = isComplete ? text : text.slice(0, text.lastIndexOf('\n') + 1);
  const reader = csv.reader(csv.readOptions.parse({ totalRow: 'skip', header }))(context);
  let batch: RecordBatch | undefined;
  try {
    batch = reader.push(Buffer.from(lines), true) as RecordBatch;
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    if (error instanceof MissingHeaderError) {
      return detectTableFormat(
        text,
        isComplete,
        name,
        Array.from({ length: error.columnCount }, (_, index) => `column_${index + 1}`),
      );
    }
  }
  const columns = reader.shape.columns ?? [];
  const isTable = batch && columns.length > 1 && batch.records.length >= (batch.rejected?.length ?? 0);
  if (!isTable && !/\.[ct]sv$/i.test(name)) return { format: 'text' };
  return { format: 'csv', ...(header && { header }), ...proposeColumns(batch?.records ?? []) };
}
