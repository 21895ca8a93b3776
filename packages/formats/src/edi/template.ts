import { fieldTypes, type FieldType } from './field-types.ts';
import { type Position, segmentTag } from './segment.ts';
import type { SegmentRules } from './segment-rules.ts';
import { describeRemainder, type Remainder } from './unnamed-values.ts';

interface Literal extends Position {
  value: string;
  /** The optional fields that it qualifies. It is absent when all of them are empty. */
  qualifies: Field[] | undefined;
}

export interface Field extends Position {
  name: string;
  type: FieldType;
  optional: boolean;
  /** The element may repeat, and the field lists every occurrence. */
  list: boolean;
  /** Where the format of a date is given. `name` is that of the field at this position, if there is one. */
  dateQualifier: (Position & { name?: string }) | undefined;
  remainder: Remainder;
}

/** A segment as a profile writes it: `QTY+21:{quantity:number}:{unit?}`. */
export interface Template {
  source: string;
  tag: string;
  literals: Literal[];
  fields: Field[];
}

/** An error in the layout that a profile declares. */
export class LayoutError extends Error {}

const ELLIPSIS = '...';
const placeholder = /^\{([A-Za-z]\w*)(\?|\[\])?(?::(\w+))?\}$/;

export function parseTemplate(source: string, separator: string, rules: SegmentRules): Template {
  const [tag = '', ...texts] = source.split(separator);
  if (!segmentTag.test(tag)) throw new LayoutError(`"${source}" does not start with a segment tag and "${separator}"`);
  if (texts.slice(0, -1).includes(ELLIPSIS)) {
    throw new LayoutError(`in "${source}", "${separator}${ELLIPSIS}" must be the last element`);
  }
  // A colon inside braces introduces a type.
  const elements = texts.map((text) => text.split(/:(?![^{]*\})/));
  const template: Template = { source, tag, literals: [], fields: [] };
  elements.forEach((components, element) => {
    components.forEach((value, component) => {
      if (/[{}]/.test(value)) {
        const ignoresSegment = texts.at(-1) === ELLIPSIS;
        const ignoresElement = ignoresSegment || components.includes(ELLIPSIS);
        const position = { element, component };
        const remainder = describeRemainder({ tag, elements, ignoresElement, ignoresSegment }, position, rules);
        template.fields.push({ element, component, ...parseField(value), dateQualifier: undefined, remainder });
      } else if (value && value !== ELLIPSIS) {
        template.literals.push({ element, component, value, qualifies: undefined });
      }
    });
  });
  for (const field of template.fields) field.dateQualifier = findDateQualifier(template, field, rules);
  for (const literal of template.literals) literal.qualifies = findQualifiedFields(template, literal, rules);
  return template;
}

function parseField(text: string): Pick<Field, 'name' | 'type' | 'optional' | 'list'> {
  const [, name, mark, typeName = 'text'] = placeholder.exec(text) ?? [];
  if (!name) throw new LayoutError(`"${text}" is not a field such as {name}, {name?}, {name[]} or {name?:number}`);
  const type = fieldTypes.get(typeName);
  if (!type) throw new LayoutError(`the type in "${text}" is none of ${[...fieldTypes.keys()].join(', ')}`);
  return { name, type, optional: mark !== undefined, list: mark === '[]' };
}

function findDateQualifier({ tag, fields }: Template, date: Field, rules: SegmentRules): Field['dateQualifier'] {
  const numbers = date.type.isDate && rules.findDateQualifier(tag, date.element + 1, date.component + 1);
  if (!numbers) return undefined;
  const [element, component] = [numbers[0] - 1, numbers[1] - 1];
  const name = fields.find((field) => field.element === element && field.component === component)?.name;
  return { element, component, name };
}

function findQualifiedFields(template: Template, literal: Literal, rules: SegmentRules): Field[] | undefined {
  const { tag, literals, fields } = template;
  const { element } = literal;
  let qualified = fields.filter((field) => field.element === element);
  if (qualified.length === 0) {
    const [, ...values] = rules.qualifiers[tag]?.find(([qualifier]) => qualifier === element + 1) ?? [];
    if (literals.some((other) => values.includes(other.element + 1))) return undefined;
    qualified = fields.filter((field) => values.includes(field.element + 1));
  } else {
    // The first element's leading code selects the segment. That of a later element may be a value of its own.
    const hasLeadingCode = literals.some((other) => other.element === element && other.component === 0);
    const isKept = element === 0 ? literal.component === 0 : !rules.startsWithQualifier(tag, element + 1);
    if (hasLeadingCode && isKept) return undefined;
  }
  return qualified.length > 0 && qualified.every((field) => field.optional) ? qualified : undefined;
}
