import { DataError, quoteValue } from '../data-error.ts';
import { EdiError, type EdiErrorKind } from './edi-error.ts';
import type { Notation } from './field-types.ts';
import type { Entry, Layout } from './layout.ts';
import { createSegmentLocation, getValue, type Segment } from './segment.ts';
import type { Field, Template } from './template.ts';
import { assertNoRemainder } from './unnamed-values.ts';

type Fields = Record<string, unknown>;

/** A message or segment group that still accepts segments. */
interface OpenGroup {
  layout: Layout;
  target: Fields;
  rank: number;
  seen: boolean[];
  /** The index of the segment that started it. */
  start: number;
}

export interface MessageSource extends Notation {
  /** With header and trailer. */
  segments: Segment[];
  /** The header's number within the input. */
  first: number;
  /** The element separator of templates. */
  separator: string;
  /** The component separator of the input. */
  componentSeparator: string;
  rejectsUnnamedValues: boolean;
}

/**
 * Adds the fields and groups of `layout` to `record`, or throws an `EdiError`. As the standards prescribe, a segment
 * belongs to the innermost open group with a matching entry at or after its last match. A segment without a match is
 * appended to `unmatched` if that is given, and is otherwise an error.
 */
export function readLayout(layout: Layout, message: MessageSource, record: Fields, unmatched?: Segment[]): void {
  const stack = [openGroup(layout, record, 0)];
  const closeTo = (depth: number): void => {
    while (stack.length > depth) assertComplete(stack.pop()!, message);
  };

  for (let index = 1; index < message.segments.length - 1; index++) {
    const segment = message.segments[index]!;
    let depth = stack.length;
    let entry: Entry | undefined;
    while (depth > 0 && !(entry = findEntry(segment, stack[depth - 1]!, depth > 1))) depth--;

    if (!entry) {
      if (!unmatched) {
        const text = [segment.tag, ...segment.elements.map((element) => element.join(':'))].join(message.separator);
        const reason = `${quoteValue(text)} fits nowhere at this point of the layout; add it, or set read.unmatched to keep`;
        throw createError('unexpectedSegment', reason, message, index);
      }
      unmatched.push(segment);
      // The segment starts a sibling group that the layout lacks, whose members must not match the open group.
      const sibling = stack.findLastIndex((group) => group.layout.entries[0]?.template.tag === segment.tag);
      if (sibling > 0) closeTo(sibling);
      continue;
    }

    closeTo(depth);
    let current = stack[depth - 1]!;
    const { group, template } = entry;
    if (current.seen[entry.index] && (group ? !group.list : template.fields.length > 0)) {
      const reason = `"${template.source}" comes a second time; a group named like "items[]" reads a list`;
      throw createError('repeatedSegment', reason, message, index);
    }
    current.seen[entry.index] = true;
    current.rank = entry.rank;
    if (group) {
      const member = {};
      if (group.list) (current.target[group.name] as Fields[]).push(member);
      else current.target[group.name] = member;
      stack.push((current = openGroup(group.layout, member, index)));
      current.seen[0] = true;
    }
    for (const field of template.fields) current.target[field.name] = readField(field, template, message, index);
  }
  closeTo(0);
}

function openGroup(layout: Layout, target: Fields, start: number): OpenGroup {
  for (const { group, template } of layout.entries) {
    if (group) target[group.name] = group.list ? [] : null;
    else for (const field of template.fields) target[field.name] = field.list ? [] : null;
  }
  return { layout, target, rank: 0, seen: [], start };
}

function findEntry(segment: Segment, { layout, rank, seen }: OpenGroup, isGroup: boolean): Entry | undefined {
  let matchedEntry: Entry | undefined;
  for (const entry of layout.byTag.get(segment.tag) ?? []) {
    // A group's first segment starts the next group rather than repeat in this one.
    if (entry.rank < rank || (isGroup && entry.index === 0) || !matchesTemplate(entry.template, segment)) continue;
    if (!seen[entry.index] || entry.group?.list) return entry;
    matchedEntry ??= entry;
  }
  return matchedEntry;
}

function matchesTemplate({ literals }: Template, segment: Segment): boolean {
  for (const { element, component, value, qualifies } of literals) {
    const actual = getValue(segment, element, component);
    if (actual === value) continue;
    if (actual !== '' || !qualifies || hasAnyValue(segment, qualifies)) return false;
  }
  return true;
}

function hasAnyValue(segment: Segment, fields: Field[]): boolean {
  return fields.some((field) => getValue(segment, field.element, field.component) !== '');
}

function assertComplete({ layout, seen, start }: OpenGroup, message: MessageSource): void {
  for (const { required, index, template } of layout.entries) {
    if (!required || seen[index]) continue;
    const reason = `what starts here lacks "${template.source}"; a "?" after a name makes it optional`;
    throw createError('missingSegment', reason, message, start, template.tag);
  }
}

function readField(field: Field, template: Template, message: MessageSource, index: number): unknown {
  const segment = message.segments[index]!;
  const components = segment.elements[field.element];
  const repeats = segment.repeats?.[field.element];
  try {
    const mayContinue = (components?.length ?? 0) > field.component + 1 || repeats !== undefined;
    if ((mayContinue || segment.elements.length > field.remainder.firstElement) && message.rejectsUnnamedValues) {
      assertNoRemainder(field, segment, message.separator);
    }
    const value = readValue(field, components, segment, message);
    if (field.list) {
      if (!repeats) return value === null ? [] : [value];
      for (const repeat of repeats) assertSameLiterals(template, field.element, repeat);
      return [value, ...repeats.map((repeat) => readValue(field, repeat, segment, message))];
    }
    if (repeats && !field.remainder.ignoresRepeats) {
      throw new DataError(`the element repeats; {${field.name}[]} reads a list`);
    }
    if (value !== null || field.optional) return value;
    throw new DataError(`it is empty; {${field.name}?} makes it optional`);
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    throw createError('value', `field "${field.name}": ${error.reason}`, message, index);
  }
}

/** `components` is one occurrence of the field's element. Returns `null` if the value is empty. */
function readValue(field: Field, components: string[] | undefined, segment: Segment, message: MessageSource): unknown {
  if (!components) return null;
  const joins = components.length > 1 && field.remainder.joinsComponents;
  const text = joins ? components.join(message.componentSeparator) : components[field.component];
  if (!text) return null;
  const { dateQualifier } = field;
  return field.type.read(
    text,
    message,
    dateQualifier && getValue(segment, dateQualifier.element, dateQualifier.component),
  );
}

/** An occurrence with another qualifier must not be listed under the template's. */
function assertSameLiterals({ literals }: Template, elementIndex: number, repeat: string[]): void {
  for (const { element, component, value } of literals) {
    if (element !== elementIndex || repeat[component] === value || !repeat.some(Boolean)) continue;
    const reason = `the occurrence ${quoteValue(repeat.join(':'))} lacks the code ${quoteValue(value)}`;
    throw new DataError(`${reason}; replace the code with a list such as {qualifiers[]}`);
  }
}

function createError(
  kind: EdiErrorKind,
  reason: string,
  message: MessageSource,
  index: number,
  missing?: string,
): EdiError {
  const { tag } = message.segments[index]!;
  const location = createSegmentLocation(message.first + index, tag);
  return new EdiError(kind, reason, location, { tag: missing ?? tag, position: index + 1 });
}
