import type { ProposalView } from '@yardmaster/api';
import { isPlainObject } from '@yardmaster/formats';
import { toPlainValue } from './plain-values.ts';

const MAX_FIELDS = 300;
const MAX_DEPTH = 8;

export type Mapping = string | { [key: string]: Mapping };

/** Infers the fields of `records`, and a mapping that copies each to a camel-case name. */
export function inferSourceFields(records: unknown[]): { fields: ProposalView['fields']; mapping: Mapping } {
  const fields: ProposalView['fields'] = [];

  /** `values` are the records' values at `path`. `optional` is true if some records lack it. */
  function buildMapping(values: unknown[], path: string[], access: string, optional: boolean): Mapping {
    const objects = values.filter(isPlainObject);
    const keys = [...new Set(objects.flatMap(Object.keys))];
    const isNested = keys.length > 0 && values.every((value) => value === null || isPlainObject(value));
    if (isNested && path.length < MAX_DEPTH && (path.length === 0 || fields.length + keys.length <= MAX_FIELDS)) {
      const isParentOptional = optional || objects.length < values.length;
      const mapping = new Map<string, Mapping>();
      for (const key of keys) {
        const members = objects.filter((object) => Object.hasOwn(object, key)).map((object) => object[key]);
        const isOptional = isParentOptional || members.length < objects.length;
        mapping.set(
          createUniqueName(key, mapping),
          buildMapping(members, [...path, key], access + formatMemberAccess(key, isParentOptional), isOptional),
        );
      }
      return Object.fromEntries(mapping);
    }
    // An XML element that repeats in one record may occur once in the next.
    const isList = path.length > 0 && values.some(Array.isArray);
    const expression = isList ? `list(${access})` : optional ? `${access} ?? null` : access;
    const example = toPlainValue(values.find((value) => value !== '' && value !== null) ?? values[0], {
      remaining: 300,
    });
    fields.push({ name: path.join('.') || 'record', expression, example });
    return expression;
  }

  return { mapping: buildMapping(records, [], 'record', false), fields };
}

function formatMemberAccess(key: string, optional: boolean): string {
  if (/^[A-Za-z_]\w*$/.test(key)) return `${optional ? '?.' : '.'}${key}`;
  return `${optional ? '?.' : ''}['${JSON.stringify(key).slice(1, -1).replaceAll("'", "\\'")}']`;
}

/** `orderId` for `ORDER_ID`, `Order ID` and `@orderId`. */
function createUniqueName(key: string, usedNames: Map<string, unknown>): string {
  const words = key
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? ['field'];
  const stem = words
    .map((word, index) => (index ? word.replace(/^./u, (first) => first.toUpperCase()) : word))
    .join('');
  let name = stem;
  for (let number = 2; usedNames.has(name); number++) name = `${stem}${number}`;
  return name;
}
