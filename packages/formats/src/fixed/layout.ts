import { z } from 'zod';
import { limits } from '../limits.ts';
import { columnType } from '../table/options.ts';

const width = z.int().min(1).max(limits.recordSize);

const field = z.strictObject({
  width: width.describe('How many positions the field takes.'),
  start: width.optional().describe('Its first position, from 1. Default: right after the field or prefix before it.'),
  type: columnType.optional().describe('The type to which the text is converted. A blank typed field is `null`.'),
  decimals: z.int().min(0).max(30).optional().describe('Implied decimals: with 2, `001250` is 12.5. Makes a number.'),
  sign: z
    .enum(['leading', 'trailing', 'overpunch'])
    .optional()
    .describe('The position of the sign. `overpunch` joins it to the last digit, as COBOL does.'),
  format: z.string().min(1).optional().describe('The format of a date, such as `yyMMdd`.'),
  align: z.enum(['left', 'right']).optional().describe('Default: right for numbers, otherwise left.'),
  pad: z.string().length(1).optional().describe('Default: `0` for right-aligned numbers, otherwise a space.'),
});

type FieldOptions = z.output<typeof field>;

const fields = z.record(
  // Objects put keys that are numbers first, which would reorder the fields.
  z.string().regex(/\D/, 'a name must not be a number'),
  z.union([width, field]),
);

export const layoutOptions = z.strictObject({
  fields: fields.optional().describe('The fields in order, each with its width or its options.'),
  types: z
    .record(
      z.string(),
      z.strictObject({
        prefix: z.string().min(1).describe('What records of this type start with. The longest that fits decides.'),
        fields: fields.describe('The fields after the prefix.'),
      }),
    )
    .optional()
    .describe('Several types of record, instead of `fields`. The name of its type is `record.type`.'),
  recordLength: width
    .optional()
    .describe('The length of every record, where that is more than its fields take, or no line breaks separate them.'),
  widths: z.enum(['characters', 'bytes']).default('characters').describe('The unit of widths and positions.'),
  decimal: z.enum(['.', ',']).optional().describe('The decimal mark of numbers that have one.'),
});

export type LayoutOptions = z.output<typeof layoutOptions>;

export interface Field extends FieldOptions {
  name: string;
  /** Positions from 0; `end` is the first that follows the field. */
  from: number;
  end: number;
  numeric: boolean;
  align: 'left' | 'right';
  pad: string;
}

export interface Layout {
  /** Absent where there is only one kind of record. */
  type?: string;
  prefix: string;
  fields: Field[];
  length: number;
}

type Report = (message: string, path: string[]) => void;

/** The longest prefix comes first. */
export function compileLayouts(options: LayoutOptions, report: Report = () => {}): Layout[] {
  const { fields, types, recordLength } = options;
  if (!fields === !types) report('needs either "fields" or "types"', []);
  const layouts = fields
    ? [compileLayout(undefined, '', fields, recordLength, report)]
    : Object.entries(types ?? {}).map(([type, { prefix, fields }]) =>
        compileLayout(type, prefix, fields, recordLength, report),
      );
  if (new Set(layouts.map(({ prefix }) => prefix)).size < layouts.length)
    report('two types have one prefix', ['types']);
  return layouts.sort((first, second) => second.prefix.length - first.prefix.length);
}

function compileLayout(
  type: string | undefined,
  prefix: string,
  declared: NonNullable<LayoutOptions['fields']>,
  recordLength: number | undefined,
  report: Report,
): Layout {
  let position = prefix.length;
  const fields = Object.entries(declared).map(([name, option]): Field => {
    const path = type === undefined ? ['fields', name] : ['types', type, 'fields', name];
    const options: FieldOptions = typeof option === 'number' ? { width: option } : option;
    const hasNumberOptions = options.decimals !== undefined || options.sign !== undefined;
    const valueType = options.type ?? (hasNumberOptions ? 'number' : undefined);
    const numeric = valueType === 'number' || valueType === 'integer';
    const align = options.align ?? (numeric ? 'right' : 'left');
    const pad = options.pad ?? (numeric && align === 'right' ? '0' : ' ');
    const from = options.start === undefined ? position : options.start - 1;
    if (from < position) report(`starts at ${from + 1}, but the first free position is ${position + 1}`, path);
    position = from + options.width;
    if (recordLength && position > recordLength) report(`ends at ${position}, beyond "recordLength"`, path);
    if (type !== undefined && name === 'type') report('"type" holds the name of the type; choose another name', path);
    if (hasNumberOptions && !numeric) report('"decimals" and "sign" are for numbers', path);
    if (options.decimals && valueType === 'integer') report('an integer has no decimals', path);
    if (options.format && !valueType?.startsWith('date')) report('"format" needs the type date or datetime', path);
    if (numeric && /\d/.test(pad) && (pad !== '0' || align === 'left'))
      report('this padding would change numbers', path);
    return { ...options, type: valueType, name, from, end: position, numeric, align, pad };
  });
  return { type, prefix, fields, length: recordLength ?? position };
}
