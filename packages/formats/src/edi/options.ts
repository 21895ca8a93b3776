import { z } from 'zod';
import { readEncodingOption } from '../text/charsets.ts';
import { getDelimiterError, type Dialect } from './dialect.ts';
import { createMessagesSchema } from './layout.ts';
import type { Delimiters } from './segment.ts';

type Messages = z.ZodOptional<ReturnType<typeof createMessagesSchema>>;

const sharedReadOptions = {
  unmatched: z
    .enum(['refuse', 'keep'])
    .default('refuse')
    .describe('A segment that matches no entry of its layout rejects the message, or is kept in `record.unmatched`.'),
  unnamedValues: z
    .enum(['refuse', 'ignore'])
    .default('refuse')
    .describe('A continuation or repeat of a field that the layout does not name rejects the message, or is ignored.'),
  strict: z
    .boolean()
    .default(true)
    .describe('`false` tolerates wrong counts and control numbers in the trailers of envelopes.'),
  test: z
    .enum(['refuse', 'accept', 'only'])
    .default('refuse')
    .describe('What to do with an interchange that is marked as a test. `only` refuses those that are not.'),
  lineBreaks: z
    .enum(['drop', 'keep'])
    .default('drop')
    .describe('Line breaks inside a segment come from wrapping and are dropped. `keep` makes them part of the value.'),
  encoding: readEncodingOption.describe('The character set, where the interchange declares none or a wrong one.'),
};

export function createEdiReadOptions(dialect: Dialect): { messages: Messages } & typeof sharedReadOptions {
  const description = 'A layout for each type of message. Its fields and segment groups are added to the record.';
  return { messages: createMessagesSchema(dialect).optional().describe(description), ...sharedReadOptions };
}

export type EdiReadOptions = z.output<z.ZodObject<ReturnType<typeof createEdiReadOptions>>>;

/** An option that is written into an envelope verbatim. A computed value belongs in `recordField` instead. */
export function createEnvelopeOption(recordField: string, schema = z.string().min(1)): z.ZodOptional<z.ZodString> {
  const message = `this option is not a template, so it cannot hold \${...}; remove it, and set the field ${recordField} in a step`;
  return schema.refine((text) => !text.includes('${'), message).optional();
}

const createPartyOption = (name: string, description: string): z.ZodOptional<z.ZodString> =>
  createEnvelopeOption(`interchange.${name}`).describe(`${description} Default: \`record.interchange.${name}\`.`);

const sharedWriteOptions = {
  sender: createPartyOption('sender', "The sender's identifier."),
  senderQualifier: createPartyOption('senderQualifier', "The kind of the sender's identifier."),
  recipient: createPartyOption('recipient', "The recipient's identifier."),
  recipientQualifier: createPartyOption('recipientQualifier', "The kind of the recipient's identifier."),
  test: z.boolean().optional().describe('Mark the interchange as a test. Default: `record.interchange.test`.'),
  multipleRecipients: z
    .boolean()
    .default(false)
    .describe('Allow one output to hold interchanges for several recipients, as for a network that routes them.'),
  requestAcknowledgement: z.boolean().default(false).describe('Ask the recipient for an acknowledgement.'),
  lineEnding: z.enum(['none', 'lf', 'crlf']).default('none').describe('What follows each segment terminator.'),
};

export function createEdiWriteOptions(dialect: Dialect): { messages: Messages } & typeof sharedWriteOptions {
  const description = 'A layout for each type of message, to be filled from the record. Default: `record.segments`.';
  return { messages: createMessagesSchema(dialect).optional().describe(description), ...sharedWriteOptions };
}

export type EdiWriteOptions = z.output<z.ZodObject<ReturnType<typeof createEdiWriteOptions>>>;

/** The option `delimiters`, which changes some of `defaults`. */
export function createDelimitersOption(defaults: Delimiters): z.ZodType<Delimiters, Partial<Delimiters> | undefined> {
  const marks = Object.entries(defaults).map(([name, mark]: [string, string]) => [
    name,
    z.string().length(1).default(mark).describe(`The ${name} character.`),
  ]);
  const schema: z.ZodType = z.strictObject(Object.fromEntries(marks) as Record<string, z.ZodType<string>>);
  return (schema as z.ZodType<Delimiters, Partial<Delimiters>>)
    .superRefine((delimiters, context) => {
      const error = getDelimiterError(delimiters);
      const listed = Object.entries(defaults).map(([name, mark]) => `${name} ${mark}`);
      if (error) context.addIssue({ code: 'custom', message: `${error} (the defaults are ${listed.join(', ')})` });
    })
    .prefault({})
    .describe('Other delimiters than the usual ones.');
}
