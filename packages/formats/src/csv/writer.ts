import { withLocation } from '../data-error.ts';
import { isDecimal } from '../decimal.ts';
import type { WriteContext, Writer } from '../format.ts';
import { stringifyJson } from '../json/output.ts';
import { ColumnSet } from '../table/column-set.ts';
import { lineEndings } from '../text/charsets.ts';
import { createEncoder } from '../text/encoding.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import type { CsvWriteOptions } from './options.ts';

/** A sign starts a formula too, unless only a number or a telephone number follows it. */
const formula = /^(?:[\t\r]|\s*(?:[=@]|[-+](?![\d ().,/-]*$|[\d.,]+(?:e[-+]?\d+|%)$)))/i;

export function createCsvWriter(options: CsvWriteOptions): (context: WriteContext) => Writer {
  const encode = createEncoder(options.encoding, options.bom);
  const formatLine = createLineFormatter(options);
  return (context) => {
    const columns = new ColumnSet(options, context.columns);
    let hasStarted = false;
    return {
      push(records, last) {
        if (!hasStarted && records.length === 0 && !last) return new Uint8Array();
        const first = !hasStarted;
        hasStarted = true;
        const header = first ? columns.begin(records[0]) : undefined;
        let text = header ? formatLine(header, columns) : '';
        try {
          for (const record of records) text += formatLine(columns.toRow(record), columns);
        } catch (error) {
          throw withLocation(error, columns.getLocation());
        }
        return encode(text, first);
      },
      seam: () => columns.getSplitPoint(),
      skip: (counts) => columns.skip(counts),
    };
  };
}

function createLineFormatter(options: CsvWriteOptions): (values: readonly unknown[], columns: ColumnSet) => string {
  const { delimiter, decimal } = options;
  const ending = lineEndings[options.lineEnding];
  const alwaysQuotes = options.quote === 'always';
  const escapesFormulas = options.formulas === 'escape';
  const delimiterCode = delimiter.charCodeAt(0);
  const special = new RegExp(`["\\r\\n\\u${delimiterCode.toString(16).padStart(4, '0')}]`);

  const quoteIfNeeded = (text: string): string => {
    if (!alwaysQuotes && !special.test(text)) return text;
    return `"${text.includes('"') ? text.replaceAll('"', '""') : text}"`;
  };
  const formatCell = (value: unknown, columns: ColumnSet, column: number): string => {
    if (typeof value === 'string') {
      const first = value === '' ? 48 : value.charCodeAt(0);
      const mayBeFormula = escapesFormulas && (first < 48 || first === 61 || first === 64 || first > 127);
      return quoteIfNeeded(mayBeFormula && formula.test(value) ? `'${value}` : value);
    }
    if (value === null) return quoteIfNeeded('');
    if (typeof value === 'number' || isDecimal(value)) {
      const numeral = formatScalar(value, columns.getName(column));
      return quoteIfNeeded(decimal === '.' ? numeral : numeral.replace('.', decimal));
    }
    return quoteIfNeeded(
      Array.isArray(value) || isPlainObject(value)
        ? stringifyJson(value)
        : formatScalar(value, columns.getName(column)),
    );
  };

  return (values, columns) => {
    let line = values.length === 0 ? '' : formatCell(values[0], columns, 0);
    for (let column = 1; column < values.length; column++)
      line += delimiter + formatCell(values[column], columns, column);
    return (line || '""') + ending;
  };
}
