import { DataError, quoteValue } from '../data-error.ts';
import { readTerminator, getDelimiterError, readUnwrapped, type Dialect, type Syntax } from '../edi/dialect.ts';
import { createSegment, getValue } from '../edi/segment.ts';
import { decodeValue } from '../edi/value-decoding.ts';
import { x12SegmentRules } from './segment-rules.ts';

/** ISA has 105 characters before its terminator, but some senders pad its elements wrongly. */
const MAX_HEADER_LENGTH = 160;

export const x12Dialect: Dialect = {
  interchange: { name: 'interchange', header: 'ISA', trailer: 'IEA', control: 12 },
  group: { name: 'group', header: 'GS', trailer: 'GE', control: 5 },
  message: { name: 'transaction set', header: 'ST', trailer: 'SE', control: 1 },
  envelopeTags: new Set(['ISA', 'IEA', 'GS', 'GE', 'ST', 'SE']),
  requiresGroups: true,
  messageType: 0,
  standaloneTag: 'TA1',
  binarySegments: new Map([
    ['BIN', 0],
    ['BDS', 1],
  ]),
  templateSeparator: '*',
  segmentRules: x12SegmentRules,
  readSyntax,
  describeInterchange: (header) => ({
    sender: getValue(header, 5).trim(),
    senderQualifier: getValue(header, 4).trim(),
    recipient: getValue(header, 7).trim(),
    recipientQualifier: getValue(header, 6).trim(),
    control: getValue(header, 12),
    date: getValue(header, 8),
    time: getValue(header, 9),
    test: getValue(header, 14).toUpperCase() === 'T',
    version: getValue(header, 11),
  }),
  describeGroup: (header) => ({
    type: getValue(header, 0),
    sender: getValue(header, 1),
    recipient: getValue(header, 2),
    control: getValue(header, 5),
    version: getValue(header, 7),
  }),
};

/** Up to version 00401, ISA11 names the standard, and no element repeats. */
export function hasRepetition(version: string): boolean {
  return version >= '00402';
}

function readSyntax(head: string): Syntax {
  const { text } = readUnwrapped(head, MAX_HEADER_LENGTH);
  const element = text[3];
  if (!text.startsWith('ISA') || !element) {
    throw new DataError(`an X12 interchange starts with ISA, not with ${quoteValue(head.slice(0, 20))}`);
  }
  const values = text.split(element, 17).slice(1);
  const component = values[15]?.[0];
  if (!component) throw new DataError('ISA is cut off, or does not have its 16 elements');
  values[15] = component;
  const { terminator, end } = readTerminator(head, readUnwrapped(head, 4 + values.join(element).length).end);
  const repeats = hasRepetition(values[11]!) && /^[^A-Za-z0-9 ]$/.test(values[10]!);
  const delimiters = { segment: terminator, element, component, repetition: repeats ? values[10] : undefined };
  const delimiterError = getDelimiterError(delimiters);
  if (delimiterError) throw new DataError(`ISA is cut off or malformed: ${delimiterError}`);
  return { delimiters, decimal: '.', decode: decodeValue, header: createSegment('ISA', ...values), length: end };
}
