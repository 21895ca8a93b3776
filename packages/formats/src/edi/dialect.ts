import { quoteValue } from '../data-error.ts';
import type { DecimalMark } from '../values/numbers.ts';
import type { Delimiters, Segment } from './segment.ts';
import type { SegmentRules } from './segment-rules.ts';

/** The syntax that the first characters of an interchange declare. */
export interface Syntax {
  delimiters: Delimiters;
  /** The decimal mark, where the interchange allows only one. */
  decimal?: DecimalMark;
  /** Decodes a value with non-ASCII bytes. `bytes` has one character per byte. */
  decode(bytes: string): string;
  /** The interchange header, where it does not follow the rules of other segments. */
  header?: Segment;
  /** The number of characters consumed. */
  length: number;
}

/** The interchange header as a record shows it. */
export interface Interchange {
  sender: string;
  senderQualifier: string;
  recipient: string;
  recipientQualifier: string;
  control: string;
  date: string;
  time: string;
  test: boolean;
  version: string;
  /** EDIFACT only. */
  syntax?: string;
  decimal?: string;
  application?: string;
}

export interface Group {
  type: string;
  sender: string;
  recipient: string;
  control: string;
  version: string;
}

export interface Envelope {
  /** The envelope's name in error messages. */
  name: string;
  header: string;
  trailer: string;
  /** The index of the header's element that holds the control number. */
  control: number;
}

/** The differences between EDIFACT and X12 in reading, and in the nesting of envelopes. */
export interface Dialect {
  interchange: Envelope;
  group: Envelope;
  message: Envelope;
  envelopeTags: ReadonlySet<string>;
  /** Every message must be in a group. */
  requiresGroups: boolean;
  /** The index of the message header's element that holds the type. */
  messageType: number;
  /** The tag of a segment that forms a record outside any message. */
  standaloneTag?: string;
  /** Segments that end in raw bytes, each with the index of the element that counts them. */
  binarySegments: ReadonlyMap<string, number>;
  /** The element separator of templates in a profile. */
  templateSeparator: string;
  segmentRules: SegmentRules;
  /** `head` starts an interchange, and is long enough for any header unless the input ends. */
  readSyntax(head: string): Syntax;
  describeInterchange(header: Segment, syntax: Syntax): Interchange;
  describeGroup(header: Segment): Group;
}

/** Returns the first `count` characters of `head` other than line breaks, and the offset after them. */
export function readUnwrapped(head: string, count: number): { text: string; end: number } {
  let text = '';
  let end = 0;
  for (; end < head.length && text.length < count; end++) {
    if (head[end] !== '\n' && head[end] !== '\r') text += head[end];
  }
  return { text, end };
}

/** Reads the segment terminator declared at `offset`. A line break counts only if no other terminator follows it. */
export function readTerminator(head: string, offset: number): { terminator: string; end: number } {
  // The first alternative is one character in UTF-8, seen as bytes.
  const [all, breaks, mark] = /^([\r\n]*)([\xc2-\xf4][\x80-\xbf]{1,3}|[^\w \t\r\n])?/.exec(head.slice(offset))!;
  const lineBreak = breaks!.includes('\n') ? '\n' : breaks!.slice(0, 1);
  return { terminator: mark ?? lineBreak, end: offset + all.length };
}

/** Returns the reason why `delimiters` are invalid, if they are. */
export function getDelimiterError(delimiters: Delimiters): string | undefined {
  const names = new Map<string, string>();
  for (const [name, mark] of Object.entries(delimiters) as [string, string | undefined][]) {
    if (mark === undefined) continue;
    if (!/^[^A-Za-z0-9 ]/.test(mark)) {
      return `the ${name} delimiter is ${quoteValue(mark)}, but must differ from letters, digits and the space`;
    }
    const other = names.get(mark);
    if (other) return `the ${other} and ${name} delimiters are both ${quoteValue(mark)}, but must differ`;
    names.set(mark, name);
  }
  return undefined;
}
