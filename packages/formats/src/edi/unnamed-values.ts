import { DataError, quoteValue } from '../data-error.ts';
import { getValue, type Position, type Segment } from './segment.ts';
import type { SegmentRules } from './segment-rules.ts';

/** Where a segment may hold more of a field's value than its template names. */
export interface Remainder {
  /** The element has no components, so the value includes each component separator. */
  joinsComponents: boolean;
  /** The template ignores further occurrences of the element. */
  ignoresRepeats: boolean;
  /** The unnamed components of the field's element that continue its value. */
  components: number[];
  /** Every component from this index on continues the value. */
  overflowIndex: number;
  /** The unnamed component after the field, which continues the value if it is text and not a code. */
  adjacentIndex: number;
  /** The unnamed elements that repeat the field's element, in ascending order. */
  elements: number[];
  /** The first of `elements`. A segment that ends before it has no repeat. */
  firstElement: number;
}

interface CheckedField extends Position {
  list: boolean;
  remainder: Remainder;
}

interface TemplateText {
  tag: string;
  /** Each element's components, as written. */
  elements: string[][];
  ignoresElement: boolean;
  ignoresSegment: boolean;
}

/** Beyond any segment's length, and still a small integer. */
const NO_INDEX = 2 ** 24;
const MAX_CODE_LENGTH = 3;

export function describeRemainder(template: TemplateText, position: Position, rules: SegmentRules): Remainder {
  const { tag, elements, ignoresElement, ignoresSegment } = template;
  const { element, component } = position;
  const components = elements[element]!;
  const isSimple = rules.isSimpleElement(tag, element + 1);
  const joinsComponents = isSimple && components.length === 1;
  const checksComponents = !ignoresElement && !joinsComponents;

  const componentSeries = (rules.repeatedComponents[tag] ?? [])
    .filter(([number]) => number === element + 1)
    .flatMap(([, first, last]) => listLaterIndexes(component, first, last, 1));
  const elementSeries = (rules.repeatedElements[tag] ?? []).flatMap((series) => listLaterIndexes(element, ...series));
  const elementTexts = elements.map((texts) => texts.join(''));
  const isUnnamedElement = (index: number): boolean =>
    elementTexts[index] ? isUnnamed(elements[index]!, component) : isUnnamed(elementTexts, index);
  const repeats = ignoresSegment ? [] : elementSeries.filter(isUnnamedElement).toSorted((a, b) => a - b);

  return {
    joinsComponents,
    ignoresRepeats: ignoresElement,
    components: checksComponents ? componentSeries.filter((index) => isUnnamed(components, index)) : [],
    overflowIndex: checksComponents && isSimple ? components.length : NO_INDEX,
    adjacentIndex: checksComponents && isUnnamed(components, component + 1) ? component + 1 : NO_INDEX,
    elements: repeats,
    firstElement: repeats[0] ?? NO_INDEX,
  };
}

/** The indexes after `index` in a series that has it. `first` and `last` are numbered from 1. */
function listLaterIndexes(index: number, first: number, last: number, step: number): number[] {
  const indexes: number[] = [];
  if (index + 1 >= first) for (let later = index + step; later < last; later += step) indexes.push(later);
  return indexes;
}

/** An empty position before a later value is only padding. One at the end is there to accept any value. */
function isUnnamed(texts: string[], index: number): boolean {
  return index >= texts.length || (texts[index] === '' && texts.slice(index).some(Boolean));
}

/** Throws if `segment` holds a continuation or a repeat of `field` that the record would lack. */
export function assertNoRemainder(field: CheckedField, segment: Segment, separator: string): void {
  const { remainder, element, component } = field;
  const { elements } = segment;
  const components = elements[element];
  if (components && components.length > component + 1) assertNoContinuation(field, components);
  if (field.list) for (const repeat of segment.repeats?.[element] ?? []) assertNoContinuation(field, repeat);
  for (const index of remainder.elements) {
    if (index >= elements.length) break;
    const value = getValue(segment, index, component);
    if (value.trim() === '') continue;
    throw new DataError(
      `element ${index + 1} holds a further value, ${quoteValue(value)}, which the layout does not name; ` +
        `add an optional field for it, or end the segment with "${separator}..." to ignore the rest`,
    );
  }
}

function assertNoContinuation({ remainder, element, component }: CheckedField, components: string[]): void {
  for (let index = component + 1; index < components.length; index++) {
    const value = components[index]!;
    const isContinuation =
      index >= remainder.overflowIndex ||
      remainder.components.includes(index) ||
      (index === remainder.adjacentIndex && isText(value));
    if (!isContinuation || value.trim() === '') continue;
    throw new DataError(
      `it continues with ${quoteValue(value)} in component ${index + 1} of element ${element + 1}, which the layout ` +
        'does not name; add an optional field for it, or end the element with ":..." to ignore the rest',
    );
  }
}

function isText(value: string): boolean {
  return value.trim().length > MAX_CODE_LENGTH && /\p{L}/u.test(value);
}
