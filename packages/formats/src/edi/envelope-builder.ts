import { DataError } from '../data-error.ts';
import type { Encode } from '../text/encoding.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import type { Dialect } from './dialect.ts';
import type { WriteNotation } from './field-types.ts';
import type { EdiWriteOptions } from './options.ts';
import type { SegmentSerializer } from './segment-serializer.ts';
import type { Delimiters, Segment } from './segment.ts';

export interface Parties {
  sender: string;
  senderQualifier: string;
  recipient: string;
  recipientQualifier: string;
  test: boolean;
}

/** The envelopes of one message. Consecutive messages share an envelope if its `key` is equal. */
export interface MessageEnvelopes {
  interchange: {
    key: string;
    /** The name of the control number counter for this sender and recipient. */
    counterName: string;
    parties: Parties;
    delimiters: Delimiters;
    encode: Encode;
    /** Returns the interchange header, and the control number as it is formatted there. */
    open(control: number, serializer: SegmentSerializer): { text: string; control: string };
  };
  group?: { key: string; createHeader(control: number): Segment };
  notation: WriteNotation;
  createMessageHeader(control: string): Segment;
}

/** The differences between EDIFACT and X12 in writing. */
export interface EnvelopeBuilder {
  dialect: Dialect;
  /** The minimum number of digits in a message's control number. */
  controlDigits: number;
  /** `interchange` and `group` come from the record, and supply the values that the options do not set. */
  buildEnvelopes(type: string, interchange: unknown, group: unknown): MessageEnvelopes;
}

/** Returns the field `name` of `record.interchange` or `record.group`, unless it is missing or empty. */
export function getExplicitValue(envelope: unknown, name: string): string | undefined {
  const value = isPlainObject(envelope) ? envelope[name] : undefined;
  return value == null || value === '' ? undefined : formatScalar(value, name);
}

export function resolveParties(options: EdiWriteOptions, interchange: unknown): Parties {
  const resolveParty = (role: 'sender' | 'recipient'): [string, string] => {
    const id = options[role] ?? getExplicitValue(interchange, role);
    if (id === undefined)
      throw new DataError(`there is no ${role}; set write.${role} or the field interchange.${role}`);
    const inherited = options[role] ? undefined : getExplicitValue(interchange, `${role}Qualifier`);
    return [id, options[`${role}Qualifier`] ?? inherited ?? ''];
  };
  const [sender, senderQualifier] = resolveParty('sender');
  const [recipient, recipientQualifier] = resolveParty('recipient');
  const test = options.test ?? getExplicitValue(interchange, 'test') === 'true';
  return { sender, senderQualifier, recipient, recipientQualifier, test };
}

/** Swaps sender and recipient, for an acknowledgement. */
export function swapParties<Header extends Parties>(header: Header): Header {
  const { sender, senderQualifier, recipient, recipientQualifier } = header;
  return {
    ...header,
    sender: recipient,
    senderQualifier: recipientQualifier,
    recipient: sender,
    recipientQualifier: senderQualifier,
  };
}

export function getCounterName(standard: string, parties: Parties): string {
  const { sender, senderQualifier, recipient, recipientQualifier } = parties;
  return `${standard} ${sender}:${senderQualifier} to ${recipient}:${recipientQualifier}`;
}

/** The current UTC time, as CCYYMMDD and HHMM. */
export function getTimestamp(): { date: string; time: string } {
  const digits = new Date().toISOString().replace(/\D/g, '');
  return { date: digits.slice(0, 8), time: digits.slice(8, 12) };
}
