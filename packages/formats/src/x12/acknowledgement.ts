import { swapParties } from '../edi/envelope-builder.ts';
import type { EdiErrorKind } from '../edi/edi-error.ts';
import type { Acknowledge } from '../edi/reader.ts';
import type { ContainerReceipt, InterchangeReceipt, Receipt } from '../edi/receipts.ts';
import { createSegment, getValue, type Segment } from '../edi/segment.ts';
import { createEdiWriter, writeDocument } from '../edi/writer.ts';
import type { Acknowledgement } from '../format.ts';
import { createX12EnvelopeBuilder, x12WriteOptions } from './envelope-builder.ts';
import { x12Dialect } from './dialect.ts';

export type AcknowledgementType = '997' | '999';

type Codes = Partial<Record<EdiErrorKind, string>>;

const segmentCodes: Codes = { unexpectedSegment: '2', missingSegment: '3', repeatedSegment: '5', value: '8' };
const transactionSetCodes: Codes = { type: '1', trailer: '2', control: '3', count: '4' };
const SEGMENTS_IN_ERROR = '5';
const groupCodes: Codes = { trailer: '3', control: '4', count: '5' };
const interchangeCodes: Codes = { control: '001', test: '020', count: '021', trailer: '023' };
const INVALID_CONTENT = '024';
const NO_ERROR = '000';
/** The element index of ISA14, in which `1` requests a TA1. */
const TA1_REQUESTED_INDEX = 13;

const defaults = x12WriteOptions.parse({});

/** A TA1 if one is due, and then one 997 or 999 for each group that is not itself of acknowledgements. */
export function createAcknowledger(type: AcknowledgementType): Acknowledge {
  return async (receipt, failed, counters) => {
    const interchange = swapParties(x12Dialect.describeInterchange(receipt.header, receipt.syntax));
    if (!interchange.sender || !interchange.recipient) return [];
    const options = { ...defaults, delimiters: getReplyDelimiters(receipt) };
    const writer = createEdiWriter(createX12EnvelopeBuilder(options), options);
    const acknowledgements: Acknowledgement[] = [];
    async function addAcknowledgement(record: unknown, isRejection: boolean): Promise<void> {
      acknowledgements.push({ document: await writeDocument(writer({ counters }), record), isRejection });
    }

    if (isTa1Due(receipt)) {
      const { control, date, time } = interchange;
      const { error } = receipt;
      const status = error ? ['R', interchangeCodes[error.kind] ?? INVALID_CONTENT] : ['A', NO_ERROR];
      const segments = [createSegment('TA1', control, date, time, ...status)];
      await addAcknowledgement({ type: 'TA1', interchange, segments }, error !== undefined);
    }
    for (const groupReceipt of receipt.groups) {
      const group = x12Dialect.describeGroup(groupReceipt.header);
      if (group.type === 'FA') continue;
      const version = type === '999' ? '005010X231A1' : group.version.slice(0, 6);
      const record = {
        type,
        interchange:
          type === '999' && interchange.version < '00501' ? { ...interchange, version: '00501' } : interchange,
        group: { sender: group.recipient, recipient: group.sender, version },
        segments: [
          createSegment('AK1', group.type, group.control, type === '999' ? group.version : ''),
          ...groupReceipt.messages.flatMap((message) => createTransactionSetStatus(type, message, failed)),
          createGroupStatus(groupReceipt, failed),
        ],
      };
      await addAcknowledgement(record, failed || groupReceipt.rejected > 0);
    }
    return acknowledgements;
  };
}

/** True if ISA14 requests a TA1, or if an error has no group to be reported in. A TA1 is never answered. */
function isTa1Due({ header, groups, error, hasOnlyAcknowledgements }: InterchangeReceipt): boolean {
  const isRequested = getValue(header, TA1_REQUESTED_INDEX) === '1';
  return groups.length > 0 ? isRequested : !hasOnlyAcknowledgements && (isRequested || error !== undefined);
}

/** The sender's own delimiters cannot occur in the values that the acknowledgement repeats. */
function getReplyDelimiters({ syntax }: InterchangeReceipt): typeof defaults.delimiters {
  const { element, component, segment, repetition } = syntax.delimiters;
  const usedDelimiters = [element, component, segment];
  if (usedDelimiters.some((mark) => mark > '\x7f')) return defaults.delimiters;
  return {
    element,
    component,
    segment,
    repetition: repetition ?? ['^', '`', '|', '!'].find((mark) => !usedDelimiters.includes(mark)),
  };
}

function createTransactionSetStatus(type: AcknowledgementType, { header, error }: Receipt, failed: boolean): Segment[] {
  const prefix = type === '999' ? 'IK' : 'AK';
  const segments = [
    createSegment('AK2', getValue(header, 0), getValue(header, 1), type === '999' ? getValue(header, 2) : ''),
  ];
  if (error?.segment) {
    const { tag, position } = error.segment;
    segments.push(createSegment(`${prefix}3`, tag, String(position), '', segmentCodes[error.kind] ?? ''));
  }
  const code = error ? (transactionSetCodes[error.kind] ?? SEGMENTS_IN_ERROR) : '';
  return [...segments, createSegment(`${prefix}5`, error || failed ? 'R' : 'A', code)];
}

function createGroupStatus({ received, rejected, declared, error }: ContainerReceipt, failed: boolean): Segment {
  const accepted = failed ? 0 : received - rejected;
  const statusCode = !failed && rejected === 0 ? 'A' : accepted > 0 ? 'P' : 'R';
  const included = declared && /^\d+$/.test(declared) ? declared : String(received);
  return createSegment(
    'AK9',
    statusCode,
    included,
    String(received),
    String(accepted),
    (error && groupCodes[error.kind]) ?? '',
  );
}
