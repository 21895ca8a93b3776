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
import { createEncoder, type Encode } from '../text/encoding.ts';
import { characterSets, edifactDialect, defaultDelimiters } from './dialect.ts';

type SyntaxIdentifier = keyof typeof characterSets;

export const edifactWriteOptions = z.strictObject({
  ...createEdiWriteOptions(edifactDialect),
  version: z
    .string()
    .regex(/^\w+:\w+:\w+(:\w+)?$/, 'is not a message version such as D:96A:UN or D:01B:UN:EAN010')
    .optional()
    .describe('What follows the type in UNH, such as `D:96A:UN`. Needed unless the record has its own UNH.'),
  syntax: z
    .enum(Object.keys(characterSets) as SyntaxIdentifier[])
    .optional()
    .describe('The character set: `UNOC` is Latin-1, `UNOW` UTF-8. Default: `record.interchange.syntax`, else `UNOC`.'),
  syntaxVersion: z.int().min(1).max(4).optional().describe('Default: `record.interchange.version`, else 3.'),
  decimal: z.enum(['.', ',']).optional().describe('Default: `record.interchange.decimal`, else a point.'),
  application: createEnvelopeOption('interchange.application', z.string()).describe(
    'The application reference in UNB.',
  ),
  groups: z.boolean().optional().describe('Put messages in UNG groups. Default: where the record has a `group`.'),
  delimiters: createDelimitersOption(defaultDelimiters),
});

type Options = z.output<typeof edifactWriteOptions>;

export function createEdifactEnvelopeBuilder(options: Options): EnvelopeBuilder {
  return {
    dialect: edifactDialect,
    controlDigits: 1,
    buildEnvelopes: (...record) => buildEnvelopes(options, ...record),
  };
}

function buildEnvelopes(options: Options, type: string, interchange: unknown, group: unknown): MessageEnvelopes {
  const parties = resolveParties(options, interchange);
  const inherited = getExplicitValue(interchange, 'syntax') ?? '';
  const syntax = options.syntax ?? (Object.hasOwn(characterSets, inherited) ? (inherited as SyntaxIdentifier) : 'UNOC');
  const version = String(options.syntaxVersion ?? getExplicitValue(interchange, 'version') ?? 3);
  const decimal = options.decimal ?? (getExplicitValue(interchange, 'decimal') === ',' ? ',' : '.');
  const application = options.application ?? getExplicitValue(interchange, 'application') ?? '';
  const grouped = options.groups ?? group != null;
  const delimiters = version === '4' ? options.delimiters : { ...options.delimiters, repetition: undefined };
  const sender = [parties.sender, parties.senderQualifier];
  const recipient = [parties.recipient, parties.recipientQualifier];
  const getPreparationTime = (): string[] => {
    const { date, time } = getTimestamp();
    return [version === '4' ? date : date.slice(2), time];
  };
  const getMessageVersion = (): string[] => {
    if (options.version) return options.version.split(':');
    throw new DataError('set write.version to the version of the message, such as D:96A:UN');
  };

  const result: MessageEnvelopes = {
    interchange: {
      key: JSON.stringify([parties, syntax, version, decimal, application, grouped]),
      counterName: getCounterName('edifact', parties),
      parties,
      delimiters,
      encode: options.syntax === 'UNOA' ? encodeLevelA : getEncoder(syntax),
      open(number, serializer) {
        const { component, element, release, repetition = ' ' } = delimiters;
        const control = String(wrapControlNumber('edifact', number));
        const flags = [options.requestAcknowledgement ? '1' : '', '', parties.test ? '1' : ''];
        const header = createSegment(
          'UNB',
          [syntax, version],
          sender,
          recipient,
          getPreparationTime(),
          control,
          '',
          application,
          '',
          ...flags,
        );
        const advice = `UNA${component}${element}${decimal}${release}${repetition}${serializer.ending}`;
        return { text: advice + serializer.serialize([header]), control };
      },
    },
    notation: { decimal, shortDates: false },
    createMessageHeader: (control) => createSegment('UNH', control, [type, ...getMessageVersion()]),
  };
  if (!grouped) return result;

  const groupType = getExplicitValue(group, 'type') ?? type;
  const groupSender = getExplicitValue(group, 'sender') ?? sender;
  const groupRecipient = getExplicitValue(group, 'recipient') ?? recipient;
  const groupVersion = getExplicitValue(group, 'version')?.split(':') ?? getMessageVersion().toSpliced(2, 1);
  result.group = {
    key: JSON.stringify([groupType, groupSender, groupRecipient, groupVersion]),
    createHeader: (control) =>
      createSegment(
        'UNG',
        groupType,
        groupSender,
        groupRecipient,
        getPreparationTime(),
        String(wrapControlNumber('edifact', control)),
        'UN',
        groupVersion,
      ),
  };
  return result;
}

const encoders = new Map<SyntaxIdentifier, Encode>();

function getEncoder(syntax: SyntaxIdentifier): Encode {
  let encoder = encoders.get(syntax);
  if (encoder) return encoder;
  const encode = createEncoder(characterSets[syntax]);
  encoder = (text) => {
    if (Buffer.byteLength(text) === text.length) return Buffer.from(text, 'latin1');
    try {
      return encode(text);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      throw new DataError(error.reason.replace('write.encoding', `write.syntax from ${syntax} to UNOW`));
    }
  };
  encoders.set(syntax, encoder);
  return encoder;
}

function encodeLevelA(text: string): Buffer {
  const outside = /[a-z#$@[\\\]^_`{|}~]/.exec(text);
  if (outside)
    throw new DataError(`${quoteValue(outside[0])} is not part of UNOA; replace it or set write.syntax to UNOC`);
  return getEncoder('UNOA')(text);
}
