import { z } from 'zod';
import { DataError, quoteValue } from '../data-error.ts';
import {
  getCounterName,
  resolveParties,
  getTimestamp,
  getExplicitValue,
  type MessageEnvelopes,
  type EnvelopeBuilder,
} from '../edi/envelope-builder.ts';
import { wrapControlNumber } from '../edi/control-numbers.ts';
import { createEnvelopeOption, createDelimitersOption, createEdiWriteOptions } from '../edi/options.ts';
import { createSegment } from '../edi/segment.ts';
import { writeEncodingOption } from '../text/charsets.ts';
import { createEncoder, type Encode } from '../text/encoding.ts';
import { hasRepetition, x12Dialect } from './dialect.ts';

/** The functional identifier of the common transaction sets. */
const functionalIds = new Map(
  `204:SM 210:IM 214:QM 270:HS 271:HB 276:HR 277:HN 278:HI 810:IN 812:CD 820:RA 824:AG 830:PS 832:SC 834:BE 835:HP
  837:HC 846:IB 850:PO 852:PD 855:PR 856:SH 860:PC 861:RC 862:SS 864:TX 865:CA 875:OG 880:GP 940:OW 943:AR 944:RE
  945:SW 947:AW 990:GF 997:FA 999:FA`
    .split(/\s+/)
    .map((pair) => pair.split(':') as [type: string, id: string]),
);

export const x12WriteOptions = z.strictObject({
  ...createEdiWriteOptions(x12Dialect),
  version: z
    .string()
    .regex(/^\d{6}\w{0,6}$/, 'is not a version such as 004010 or 005010X222A1')
    .optional()
    .describe('The version in GS08, which also gives that of ISA. Default: `record.group.version`, else `004010`.'),
  functionalId: z
    .string()
    .length(2)
    .optional()
    .describe("GS01. Default: the usual one for the transaction set's type."),
  applicationSender: createEnvelopeOption('group.sender', z.string().min(2)).describe('GS02. Default: the sender.'),
  applicationRecipient: createEnvelopeOption('group.recipient', z.string().min(2)).describe(
    'GS03. Default: the recipient.',
  ),
  implementationReference: z
    .boolean()
    .optional()
    .describe('Repeat GS08 in ST03. Default: where it names an implementation guide that uses ST03.'),
  delimiters: createDelimitersOption({ segment: '~', element: '*', component: '>', repetition: '^' }),
  encoding: writeEncodingOption,
});

export type X12WriteOptions = z.output<typeof x12WriteOptions>;

export function createX12EnvelopeBuilder(options: X12WriteOptions): EnvelopeBuilder {
  const encode = createEncoder(options.encoding);
  return {
    dialect: x12Dialect,
    controlDigits: 4,
    buildEnvelopes: (...record) => buildEnvelopes(options, encode, ...record),
  };
}

/** Implementation guides from version 5010 on repeat their name in ST03, except that of the 835 in 5010. */
function usesImplementationReference(type: string, groupVersion: string): boolean {
  return /^00[5-9]\d{3}X/.test(groupVersion) && !(type === '835' && groupVersion.startsWith('005010'));
}

function buildEnvelopes(
  options: X12WriteOptions,
  encode: Encode,
  type: string,
  interchange: unknown,
  group: unknown,
): MessageEnvelopes {
  const parties = resolveParties(options, interchange);
  parties.senderQualifier ||= 'ZZ';
  parties.recipientQualifier ||= 'ZZ';
  const groupVersion = options.version ?? getExplicitValue(group, 'version') ?? '004010';
  const version = (options.version ? undefined : getExplicitValue(interchange, 'version')) ?? groupVersion.slice(0, 5);
  const delimiters = hasRepetition(version) ? options.delimiters : { ...options.delimiters, repetition: undefined };
  const formatControlNumber = (number: number): string => String(wrapControlNumber('x12', number));
  const padElement = (value: string, length: number): string => {
    if (
      value.length <= length &&
      !value.includes(delimiters.element) &&
      !value.includes(delimiters.segment) &&
      !/[\r\n]/.test(value)
    ) {
      return value.padEnd(length);
    }
    throw new DataError(
      `${quoteValue(value)} does not fit ISA, which has room for ${length} characters and no delimiter`,
    );
  };

  const shortDates = groupVersion < '004';
  const hasReference = options.implementationReference ?? usesImplementationReference(type, groupVersion);

  const result: MessageEnvelopes = {
    interchange: {
      key: JSON.stringify([parties, version]),
      counterName: getCounterName('x12', parties),
      parties,
      delimiters,
      encode,
      open(number, { ending }) {
        const { date, time } = getTimestamp();
        const control = formatControlNumber(number).padStart(9, '0');
        const noSecurity = ['00', padElement('', 10)];
        const header = [
          ['ISA', ...noSecurity, ...noSecurity],
          [padElement(parties.senderQualifier, 2), padElement(parties.sender, 15)],
          [padElement(parties.recipientQualifier, 2), padElement(parties.recipient, 15)],
          [date.slice(2), time, delimiters.repetition ?? 'U', padElement(version, 5), control],
          [options.requestAcknowledgement ? '1' : '0', parties.test ? 'T' : 'P', delimiters.component],
        ];
        return { text: header.flat().join(delimiters.element) + ending, control };
      },
    },
    notation: { decimal: '.', shortDates },
    createMessageHeader: (control) => createSegment('ST', type, control, hasReference ? groupVersion : ''),
  };
  if (type === x12Dialect.standaloneTag) return result;

  const functionalId = options.functionalId ?? functionalIds.get(type) ?? getExplicitValue(group, 'type');
  if (!functionalId) throw new DataError(`set write.functionalId to the GS01 code for the type ${quoteValue(type)}`);
  const sender = options.applicationSender ?? options.sender ?? getExplicitValue(group, 'sender') ?? parties.sender;
  const recipient =
    options.applicationRecipient ?? options.recipient ?? getExplicitValue(group, 'recipient') ?? parties.recipient;
  result.group = {
    key: JSON.stringify([functionalId, sender, recipient, groupVersion]),
    createHeader(number) {
      const { date, time } = getTimestamp();
      const day = shortDates ? date.slice(2) : date;
      return createSegment(
        'GS',
        functionalId,
        sender,
        recipient,
        day,
        time,
        formatControlNumber(number),
        'X',
        groupVersion,
      );
    },
  };
  return result;
}
