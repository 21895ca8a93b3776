import { DataError, withLocation, quoteValue } from '../data-error.ts';
import type { Counters, WriteContext, Writer } from '../format.ts';
import { lineEndings } from '../text/charsets.ts';
import { isPlainObject } from '../values/writable.ts';
import { getExplicitValue, type MessageEnvelopes, type EnvelopeBuilder, type Parties } from './envelope-builder.ts';
import { writeLayout } from './layout-writer.ts';
import { compileLayouts, type Layout } from './layout.ts';
import { MessageControls } from './message-controls.ts';
import type { EdiWriteOptions } from './options.ts';
import { SegmentSerializer } from './segment-serializer.ts';
import { createSegment, getValue, type Segment } from './segment.ts';
import { parseExplicitSegments } from './explicit-segments.ts';

export function createEdiWriter(
  envelopeBuilder: EnvelopeBuilder,
  options: EdiWriteOptions,
): (context: Pick<WriteContext, 'counters' | 'undelivered'>) => Writer {
  const layouts = compileLayouts(options.messages ?? {}, envelopeBuilder.dialect);
  const lineEnding = options.lineEnding === 'none' ? '' : lineEndings[options.lineEnding];
  return ({ counters, undelivered = false }) =>
    new EdiWriter(envelopeBuilder, layouts, lineEnding, counters, options.multipleRecipients || undelivered);
}

/** Returns a complete interchange with `record` as its only message. */
export async function writeDocument(writer: Writer, record: unknown): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of writer.push([record], true) as AsyncIterable<Uint8Array>) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** An output is delivered to one target, which could then read the other recipient's interchange. */
function assertSameRecipient(previous: Parties, next: Parties): void {
  if (previous.recipient === next.recipient && previous.recipientQualifier === next.recipientQualifier) return;
  throw new DataError(
    `the recipient is ${formatRecipient(next)}, but this output already has an interchange for ${formatRecipient(previous)}; ` +
      'make one output for each record with "each: true" on a profile response, or set write.multipleRecipients to true',
  );
}

function formatRecipient({ recipient, recipientQualifier }: Parties): string {
  return quoteValue(recipientQualifier ? `${recipient}:${recipientQualifier}` : recipient);
}

interface OpenInterchange {
  envelope: MessageEnvelopes['interchange'];
  serializer: SegmentSerializer;
  control: string;
  groups: number;
}

/**
 * Wraps messages in envelopes, and opens a new one when a record's parties or group differ from the previous record's.
 */
class EdiWriter implements Writer {
  private interchange: OpenInterchange | undefined;
  private group: { key: string; control: string } | undefined;
  /** The message control numbers of the innermost envelope. */
  private controls: MessageControls;
  private previous: { type: string; interchange: unknown; group: unknown; envelope: MessageEnvelopes } | undefined;
  private output: Uint8Array[] = [];
  private recordCount = 0;
  readonly #allowsMultipleRecipients: boolean;
  readonly #envelopeBuilder: EnvelopeBuilder;
  readonly #layouts: Map<string, Layout>;
  readonly #lineEnding: string;
  readonly #counters: Counters;

  constructor(
    envelopeBuilder: EnvelopeBuilder,
    layouts: Map<string, Layout>,
    lineEnding: string,
    counters: Counters,
    allowsMultipleRecipients: boolean,
  ) {
    this.#envelopeBuilder = envelopeBuilder;
    this.#layouts = layouts;
    this.#lineEnding = lineEnding;
    this.#counters = counters;
    this.#allowsMultipleRecipients = allowsMultipleRecipients;
    this.controls = new MessageControls(envelopeBuilder.controlDigits);
  }

  async *push(records: unknown[], last: boolean): AsyncIterable<Uint8Array> {
    for (const record of records) {
      this.recordCount++;
      try {
        if (!isPlainObject(record)) throw new DataError('a message needs a record with fields');
        const type = this.getMessageType(record);
        const envelope = this.getEnvelopes(type, record);
        if (envelope.interchange.key !== this.interchange?.envelope.key) await this.openInterchange(envelope);
        if (envelope.group?.key !== this.group?.key) await this.openGroup(envelope);
        this.writeMessage(type, record, envelope);
      } catch (error) {
        throw withLocation(error, { text: `output record ${this.recordCount}` });
      }
    }
    if (last) this.closeInterchange();
    yield Buffer.concat(this.output.splice(0));
  }

  private getMessageType(record: Record<string, unknown>): string {
    const type =
      getExplicitValue(record, 'type') ?? (this.#layouts.size === 1 ? [...this.#layouts.keys()][0] : undefined);
    if (type === undefined) throw new DataError('the record needs the field "type", which names the kind of message');
    if (this.#layouts.size === 0 || this.#layouts.has(type)) return type;
    throw new DataError(`write.messages has no layout for the type ${quoteValue(type)}`);
  }

  private getEnvelopes(type: string, { interchange, group }: Record<string, unknown>): MessageEnvelopes {
    let { previous } = this;
    if (previous?.type !== type || previous.interchange !== interchange || previous.group !== group) {
      previous = this.previous = {
        type,
        interchange,
        group,
        envelope: this.#envelopeBuilder.buildEnvelopes(type, interchange, group),
      };
    }
    return previous.envelope;
  }

  private async openInterchange({ interchange: envelope }: MessageEnvelopes): Promise<void> {
    if (this.interchange && !this.#allowsMultipleRecipients) {
      assertSameRecipient(this.interchange.envelope.parties, envelope.parties);
    }
    this.closeInterchange();
    const terminator = envelope.delimiters.segment;
    const ending = terminator === '\n' ? this.#lineEnding || terminator : terminator + this.#lineEnding;
    const serializer = new SegmentSerializer(envelope.delimiters, ending);
    const { text, control } = envelope.open(await this.#counters.next(envelope.counterName), serializer);
    this.interchange = { envelope, serializer, control, groups: 0 };
    this.output.push(envelope.encode(text, this.recordCount === 1));
  }

  private async openGroup({ interchange, group }: MessageEnvelopes): Promise<void> {
    this.closeGroup();
    if (!group) return;
    const header = group.createHeader(await this.#counters.next(`${interchange.counterName} groups`));
    this.group = { key: group.key, control: getValue(header, this.#envelopeBuilder.dialect.group.control) };
    this.interchange!.groups++;
    this.write([header]);
  }

  private writeMessage(type: string, record: Record<string, unknown>, envelope: MessageEnvelopes): void {
    const { dialect } = this.#envelopeBuilder;
    const { decimal } = envelope.notation;
    const layout = this.#layouts.get(type);
    const sourceDecimal = getExplicitValue(record.interchange, 'decimal') ?? decimal;
    if (!layout && sourceDecimal !== decimal) {
      throw new DataError(`its segments have the decimal mark "${sourceDecimal}"; changing that takes write.messages`);
    }
    const { header, body } = layout
      ? { header: undefined, body: writeLayout(layout, record, envelope.notation) }
      : parseExplicitSegments(record.segments, dialect, decimal);
    if (type === dialect.standaloneTag) return this.write(body);

    const control = this.controls.allocate(header ? getValue(header, dialect.message.control) : '');
    const opening = header ? { ...header, elements: [...header.elements] } : envelope.createMessageHeader(control);
    while (opening.elements.length < dialect.message.control) opening.elements.push([]);
    opening.elements[dialect.message.control] = [control];
    this.write([opening, ...body, createSegment(dialect.message.trailer, String(body.length + 2), control)]);
  }

  private closeGroup(): void {
    if (!this.group) return;
    this.write([
      createSegment(this.#envelopeBuilder.dialect.group.trailer, String(this.controls.count), this.group.control),
    ]);
    this.group = undefined;
    this.controls = new MessageControls(this.#envelopeBuilder.controlDigits);
  }

  private closeInterchange(): void {
    if (!this.interchange) return;
    this.closeGroup();
    const { groups, control } = this.interchange;
    this.write([
      createSegment(this.#envelopeBuilder.dialect.interchange.trailer, String(groups || this.controls.count), control),
    ]);
    this.interchange = undefined;
    this.controls = new MessageControls(this.#envelopeBuilder.controlDigits);
  }

  private write(segments: Segment[]): void {
    const { envelope, serializer } = this.interchange!;
    const { binarySegments } = this.#envelopeBuilder.dialect;
    let from = 0;
    for (let index = 0; index < segments.length; index++) {
      const segment = segments[index]!;
      const countIndex = segment.tag[0] === 'B' ? binarySegments.get(segment.tag) : undefined;
      if (countIndex === undefined) continue;
      const data = getValue(segment, countIndex + 1);
      if (/[\u0100-\uffff]/.test(data))
        throw new DataError(`the data of ${segment.tag} must be bytes, one to a character`);
      const counted = createSegment(segment.tag, ...segment.elements.slice(0, countIndex), String(data.length));
      const before = serializer
        .serialize([...segments.slice(from, index), counted])
        .slice(0, -serializer.ending.length);
      const { encode, delimiters } = envelope;
      this.output.push(encode(before + delimiters.element), Buffer.from(data, 'latin1'), encode(serializer.ending));
      from = index + 1;
    }
    this.output.push(envelope.encode(serializer.serialize(from === 0 ? segments : segments.slice(from))));
  }
}
