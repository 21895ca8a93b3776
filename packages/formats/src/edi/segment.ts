import type { SourceLocation } from '../data-error.ts';

export interface Segment {
  tag: string;
  /** Each element is a list of components. */
  elements: string[][];
  /** The second and later occurrences of an element that repeats, by its index in `elements`. */
  repeats?: Record<number, string[][]>;
}

export interface Delimiters {
  segment: string;
  element: string;
  component: string;
  repetition?: string;
  release?: string;
}

export const segmentTag = /^[A-Z][A-Z0-9]{1,2}$/;

/** `element` and `component` are zero-based. Returns an empty string for a missing value. */
export function getValue(segment: Segment, element: number, component = 0): string {
  return segment.elements[element]?.[component] ?? '';
}

export function createSegment(tag: string, ...elements: (string | string[])[]): Segment {
  return { tag, elements: elements.map((element) => (typeof element === 'string' ? [element] : element)) };
}

export function createSegmentLocation(number: number, tag?: string): SourceLocation {
  return { text: tag ? `segment ${number} (${tag})` : `segment ${number}` };
}

/** A position in a segment. Both indexes count from 0. */
export interface Position {
  element: number;
  component: number;
}
