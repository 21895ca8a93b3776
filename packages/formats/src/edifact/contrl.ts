import { swapParties } from '../edi/envelope-builder.ts';
import type { EdiErrorKind } from '../edi/edi-error.ts';
import type { Acknowledge } from '../edi/reader.ts';
import type { ContainerReceipt, Receipt } from '../edi/receipts.ts';
import { createSegment, getValue, type Segment } from '../edi/segment.ts';
import { createEdiWriter, writeDocument } from '../edi/writer.ts';
import { createEdifactEnvelopeBuilder, edifactWriteOptions } from './envelope-builder.ts';
import { edifactDialect } from './dialect.ts';

/** Action codes. `acknowledged` covers all lower levels that are not rejected by name. */
const REJECTED = '4';
const ACKNOWLEDGED = '7';

/** Data element 0085. */
const errorCodes: Record<EdiErrorKind, string> = {
  value: '12',
  trailer: '13',
  missingSegment: '13',
  type: '14',
  unexpectedSegment: '15',
  test: '25',
  control: '28',
  count: '29',
  repeatedSegment: '35',
};

const contrlVersions = new Map([
  ['3', ['D', '3']],
  ['4', ['4', '1']],
]);

const options = edifactWriteOptions.parse({});
const writer = createEdiWriter(createEdifactEnvelopeBuilder(options), options);

/** One CONTRL for an interchange, unless that holds only CONTRL messages itself. */
export const createContrl: Acknowledge = async (receipt, failed, counters) => {
  const interchange = edifactDialect.describeInterchange(receipt.header, receipt.syntax);
  if (receipt.hasOnlyAcknowledgements || !interchange.sender || !interchange.recipient) return [];
  const version = contrlVersions.get(interchange.version) ?? ['2', '2'];
  const segments = [
    createSegment('UNH', '1', ['CONTRL', ...version, 'UN']),
    createStatusSegment('UCI', receipt, failed),
    ...receipt.messages.flatMap(createMessageStatus),
    ...receipt.groups
      .filter((group) => group.error || group.rejected > 0)
      .flatMap((group) => [createStatusSegment('UCF', group, failed), ...group.messages.flatMap(createMessageStatus)]),
  ];
  const record = { type: 'CONTRL', interchange: { ...swapParties(interchange), application: '' }, segments };
  const isRejection = failed || [receipt, ...receipt.groups].some(({ rejected }) => rejected > 0);
  return [{ document: await writeDocument(writer({ counters }), record), isRejection }];
};

/** UNB and UNG both have the sender, the recipient and the control number at the same positions. */
function createStatusSegment(tag: string, { header, error }: ContainerReceipt, failed: boolean): Segment {
  const [, sender = [], recipient = []] = header.elements;
  const action = failed ? REJECTED : ACKNOWLEDGED;
  return createSegment(tag, getValue(header, 4), sender, recipient, action, error ? errorCodes[error.kind] : '');
}

function createMessageStatus({ header, error }: Receipt): Segment[] {
  if (!error) return [];
  const code = errorCodes[error.kind];
  const rejection = createSegment(
    'UCM',
    getValue(header, 0),
    header.elements[1] ?? [],
    REJECTED,
    error.segment ? '' : code,
  );
  return error.segment ? [rejection, createSegment('UCS', String(error.segment.position), code)] : [rejection];
}
