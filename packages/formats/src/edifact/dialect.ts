import { DataError, quoteValue } from '../data-error.ts';
import { readTerminator, getDelimiterError, readUnwrapped, type Dialect, type Syntax } from '../edi/dialect.ts';
import { getValue, type Delimiters } from '../edi/segment.ts';
import { decodeValue } from '../edi/value-decoding.ts';
import { edifactSegmentRules } from './segment-rules.ts';

export const defaultDelimiters = { segment: "'", element: '+', component: ':', release: '?', repetition: '*' };

/** The defaults of syntax level B, which an interchange without UNA may use. */
const informationSeparators = { segment: '\x1c', element: '\x1d', component: '\x1f' };

/** The character set of each syntax identifier. */
export const characterSets = {
  UNOA: 'ascii',
  UNOB: 'ascii',
  UNOC: 'iso-8859-1',
  UNOD: 'iso-8859-2',
  UNOE: 'iso-8859-5',
  UNOF: 'iso-8859-7',
  UNOG: 'iso-8859-3',
  UNOH: 'iso-8859-4',
  UNOI: 'iso-8859-6',
  UNOJ: 'iso-8859-8',
  UNOK: 'iso-8859-9',
  UNOL: 'iso-8859-15',
  UNOW: 'utf-8',
  UNOY: 'utf-8',
};

/** Omits ASCII, since senders label UTF-8, its superset, as ASCII. */
const readEncodings = new Map([
  ...Object.entries(characterSets).filter(([, encoding]) => encoding !== 'ascii'),
  ['ANSI', 'windows-1252'],
]);

export const edifactDialect: Dialect = {
  interchange: { name: 'interchange', header: 'UNB', trailer: 'UNZ', control: 4 },
  group: { name: 'group', header: 'UNG', trailer: 'UNE', control: 4 },
  message: { name: 'message', header: 'UNH', trailer: 'UNT', control: 0 },
  envelopeTags: new Set(['UNB', 'UNZ', 'UNG', 'UNE', 'UNH', 'UNT']),
  requiresGroups: false,
  messageType: 1,
  binarySegments: new Map(),
  templateSeparator: '+',
  segmentRules: edifactSegmentRules,
  readSyntax,
  describeInterchange: (header, syntax) => ({
    sender: getValue(header, 1),
    senderQualifier: getValue(header, 1, 1),
    recipient: getValue(header, 2),
    recipientQualifier: getValue(header, 2, 1),
    control: getValue(header, 4),
    date: getValue(header, 3),
    time: getValue(header, 3, 1),
    test: !['', '0'].includes(getValue(header, 10).trim()),
    syntax: getValue(header, 0),
    version: getValue(header, 0, 1),
    decimal: syntax.decimal ?? '.',
    application: getValue(header, 6),
  }),
  describeGroup: (header) => ({
    type: getValue(header, 0),
    sender: getValue(header, 1),
    recipient: getValue(header, 2),
    control: getValue(header, 4),
    version: header.elements[6]?.join(':') ?? '',
  }),
};

function readSyntax(head: string): Syntax {
  const advice = readAdvice(head);
  const length = advice?.length ?? 0;
  const opening = readUnwrapped(head.slice(length).trimStart(), 10).text;
  const delimiters: Delimiters = advice?.delimiters ?? {
    ...(opening[3] === '\x1d' ? informationSeparators : defaultDelimiters),
  };
  if (!opening.startsWith(`UNB${delimiters.element}`)) {
    throw new DataError(
      `an EDIFACT interchange starts with UNB, or UNA and UNB, not with ${quoteValue(head.slice(0, 20))}`,
    );
  }
  const [identifier = '', version] = opening.slice(4).split(delimiters.component);
  // Before version 4 the repetition separator is only reserved, and is ordinary data.
  if (version !== '4') delimiters.repetition = undefined;
  const delimiterError = getDelimiterError(delimiters);
  if (delimiterError) throw new DataError(`in ${quoteValue(head.slice(0, length))}, ${delimiterError}`);
  const encoding = readEncodings.get(identifier);
  return { delimiters, decimal: advice?.decimal, length, decode: (bytes) => decodeValue(bytes, encoding, identifier) };
}

function readAdvice(head: string): Pick<Syntax, 'delimiters' | 'decimal' | 'length'> | undefined {
  const { text, end } = readUnwrapped(head, 8);
  if (!text.startsWith('UNA')) return undefined;
  const [component = '', element = '', decimal, release, repetition] = text.slice(3).split('');
  const { terminator, end: length } = readTerminator(head, end);
  if (decimal !== '.' && decimal !== ',') {
    throw new DataError(`${quoteValue(head.slice(0, 9))} declares no decimal mark that is a point or a comma`);
  }
  const omitSpace = (mark: string | undefined): string | undefined => (mark === ' ' ? undefined : mark);
  const delimiters = {
    segment: terminator,
    element,
    component,
    release: omitSpace(release),
    repetition: omitSpace(repetition),
  };
  return { delimiters, decimal, length };
}
