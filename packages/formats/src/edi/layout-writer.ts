import { DataError } from '../data-error.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import type { WriteNotation } from './field-types.ts';
import type { Layout } from './layout.ts';
import { getValue, type Segment } from './segment.ts';
import type { Field, Template } from './template.ts';

type Fields = Record<string, unknown>;

/** Builds the segments of `record`. A key that `layout` lacks is an error, since its value would be lost. */
export function writeLayout(layout: Layout, record: Fields, notation: WriteNotation): Segment[] {
  const segments: Segment[] = [];

  function writeGroup({ entries, names }: Layout, source: unknown, path: string, optional: boolean): void {
    const start = segments.length;
    if (!isPlainObject(source)) throw new DataError(`field "${path.slice(0, -1)}" is missing, or is not an object`);
    for (const key in source) {
      if (!names.has(key)) throw new DataError(`field "${path}${key}" is not in the layout under "messages"`);
    }
    for (const { group, template, required, index } of entries) {
      if (!group) {
        const { fields } = template;
        const isMandatory = required || fields.length === 0 || (index === 0 && path !== '');
        if (isMandatory || hasAnyValue(fields, source)) {
          segments.push(fillTemplate(template, source, path, notation));
        }
        continue;
      }
      const value = getOwnValue(source, group.name);
      if (value == null && !required) continue;
      if (!group.list) writeGroup(group.layout, value, `${path}${group.name}.`, !required);
      else if (!Array.isArray(value)) throw new DataError(`field "${path}${group.name}" is not a list`);
      else
        value.forEach((member, memberIndex) =>
          writeGroup(group.layout, member, `${path}${group.name}[${memberIndex}].`, true),
        );
    }
    // A group without any value would be a first segment that holds only its qualifier.
    if (optional && segments.length === start + 1) {
      const { fields } = entries[0]!.template;
      if (fields.length > 0 && !hasAnyValue(fields, source)) segments.pop();
    }
  }

  writeGroup(layout, record, '', false);
  return segments;
}

function getOwnValue(source: Fields, name: string): unknown {
  return Object.hasOwn(source, name) ? source[name] : undefined;
}

function hasValue(field: Field, value: unknown): boolean {
  return value != null && value !== '' && !(field.list && Array.isArray(value) && value.length === 0);
}

function hasAnyValue(fields: Field[], source: Fields): boolean {
  for (const field of fields) if (hasValue(field, getOwnValue(source, field.name))) return true;
  return false;
}

/** The code is a literal that `segment` already has, or a field of `source`. */
function getDateQualifier({ dateQualifier }: Field, segment: Segment, source: Fields): string | undefined {
  if (!dateQualifier) return undefined;
  const { element, component, name } = dateQualifier;
  return name === undefined
    ? getValue(segment, element, component)
    : formatScalar(getOwnValue(source, name) ?? '', name);
}

function fillTemplate(
  { tag, literals, fields }: Template,
  source: Fields,
  path: string,
  notation: WriteNotation,
): Segment {
  const segment: Segment = { tag, elements: [] };
  for (const { element, component, value, qualifies } of literals) {
    if (!qualifies || hasAnyValue(qualifies, source)) setComponent(segment.elements, element, component, value);
  }
  for (const field of fields) {
    const { element, component } = field;
    try {
      const fieldValue = getOwnValue(source, field.name);
      if (!hasValue(field, fieldValue)) {
        if (field.optional) continue;
        throw new DataError(`it is empty, but ${tag} needs it`);
      }
      const dateQualifier = getDateQualifier(field, segment, source);
      if (!field.list || !Array.isArray(fieldValue)) {
        setComponent(segment.elements, element, component, field.type.write(fieldValue, notation, dateQualifier));
        continue;
      }
      fieldValue.forEach((value, occurrence) => {
        const text = value == null ? '' : field.type.write(value, notation, dateQualifier);
        if (occurrence === 0) return setComponent(segment.elements, element, component, text);
        const repeats = ((segment.repeats ??= {})[element] ??= []);
        setComponent(repeats, occurrence - 1, component, text);
        for (const literal of literals) {
          if (literal.element === element) setComponent(repeats, occurrence - 1, literal.component, literal.value);
        }
      });
    } catch (error) {
      throw error instanceof DataError ? new DataError(`field "${path}${field.name}": ${error.reason}`) : error;
    }
  }
  return segment;
}

function setComponent(elements: string[][], element: number, component: number, value: string): void {
  while (elements.length <= element) elements.push([]);
  const components = elements[element]!;
  while (components.length < component) components.push('');
  components[component] = value;
}
