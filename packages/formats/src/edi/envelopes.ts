import { DataError, quoteValue } from '../data-error.ts';
import type { InvalidRecord } from '../format.ts';
import type { Dialect, Envelope, Group, Interchange, Syntax } from './dialect.ts';
import { EdiError } from './edi-error.ts';
import { readLayout } from './layout-reader.ts';
import type { Layout } from './layout.ts';
import { Receipts, type ContainerReceipt, type InterchangeReceipt } from './receipts.ts';
import { createSegmentLocation, getValue, type Segment } from './segment.ts';

export interface EnvelopeOptions {
  strict: boolean;
  test: 'refuse' | 'accept' | 'only';
  unmatched: 'refuse' | 'keep';
  unnamedValues: 'refuse' | 'ignore';
  layouts: Map<string, Layout> | undefined;
}

export interface Messages {
  records: unknown[];
  /** For each record, the number of its first segment. */
  starts: number[];
  rejected: InvalidRecord[];
}

const STRICT_HINT = 'if that does no harm, set read.strict to false';
const acknowledgementTypes = new Set(['CONTRL', '997', '999', 'TA1']);

/**
 * Validates the nesting, counts and control numbers of envelopes, and builds a record from each message. An error
 * inside a message rejects that message. An error in an outer envelope rejects the input, but reading continues for the
 * acknowledgements.
 */
export class Envelopes {
  readonly receipts = new Receipts();
  /** The first error that rejects the entire input. */
  inputError: DataError | undefined;
  /** The decimal mark, as long as every interchange has declared the same. */
  decimal: string | undefined;
  private messages: Messages = { records: [], starts: [], rejected: [] };
  private interchange: { receipt: InterchangeReceipt; described: Interchange; groups: number } | undefined;
  private group: { receipt: ContainerReceipt; described: Group } | undefined;
  private segments: Segment[] | undefined;
  private segmentNumber = 0;
  readonly #dialect: Dialect;
  readonly #options: EnvelopeOptions;

  constructor(dialect: Dialect, options: EnvelopeOptions) {
    this.#dialect = dialect;
    this.#options = options;
  }

  /** The messages that were completed since the last call. */
  takeMessages(): Messages {
    const completed = this.messages;
    this.messages = { records: [], starts: [], rejected: [] };
    return completed;
  }

  add(segment: Segment, syntax: Syntax): void {
    const { interchange, group, message, standaloneTag } = this.#dialect;
    const { tag } = segment;
    this.segmentNumber++;
    if (this.segments) {
      this.segments.push(segment);
      if (!this.#dialect.envelopeTags.has(tag)) return;
      if (tag !== message.trailer) throw this.createUnclosedError(`${tag} comes`);
      this.closeMessage(this.segments, segment);
    } else if (!this.interchange) this.openInterchange(segment, syntax);
    else if (tag === message.header) {
      if (this.#dialect.requiresGroups && !this.group)
        throw this.createError(`no ${group.header} comes before it`, tag);
      this.segments = [segment];
    } else if (tag === standaloneTag) this.closeMessage([segment]);
    else if (this.group && tag === group.trailer) {
      this.close(group, this.group.receipt, segment, this.group.receipt.received, message);
      this.group = undefined;
    } else if (!this.group && tag === group.header) {
      const receipt = this.receipts.openGroup(this.interchange.receipt, segment);
      this.group = { receipt, described: this.#dialect.describeGroup(segment) };
      this.interchange.groups++;
    } else if (!this.group && tag === interchange.trailer) {
      const { receipt, groups } = this.interchange;
      if (groups > 0 && receipt.received > 0) throw this.createError(`some ${message.name}s are in no group`, tag);
      this.close(interchange, receipt, segment, groups || receipt.received, groups > 0 ? group : message);
      this.interchange = undefined;
    } else if (tag === interchange.header || tag === interchange.trailer || tag === group.header) {
      throw this.createUnclosedError(`${tag} comes`);
    } else throw this.createError(`it stands outside any ${message.name}`, tag);
  }

  end(): void {
    if (this.interchange) throw this.createUnclosedError('the input is cut off');
    if (this.segmentNumber === 0) throw new DataError('the input holds no interchange');
  }

  /** Records a missing trailer for each open envelope. */
  abort(): void {
    if (!this.interchange) return;
    const ediError = { kind: 'trailer' as const };
    const parent = this.group?.receipt ?? this.interchange.receipt;
    if (this.segments) this.receipts.addMessage(parent, this.segments[0]!, ediError);
    parent.error ??= ediError;
    this.interchange.receipt.error ??= ediError;
    this.interchange = this.group = this.segments = undefined;
  }

  private openInterchange(header: Segment, syntax: Syntax): void {
    this.decimal = this.segmentNumber === 1 || this.decimal === syntax.decimal ? syntax.decimal : undefined;
    const described = this.#dialect.describeInterchange(header, syntax);
    const receipt = this.receipts.openInterchange(header, syntax);
    this.interchange = { receipt, described, groups: 0 };
    if (this.#options.test !== (described.test ? 'refuse' : 'only')) return;
    const reason = described.test
      ? 'the interchange is marked as a test; to take it, set read.test to accept'
      : 'the interchange is not marked as a test, and read.test is only';
    this.rejectInput(receipt, new EdiError('test', reason, createSegmentLocation(this.segmentNumber, header.tag)));
  }

  private close(kind: Envelope, receipt: ContainerReceipt, trailer: Segment, count: number, counted: Envelope): void {
    receipt.declared = getValue(trailer, 0);
    const ediError = this.validateTrailer(kind, receipt.header, trailer, count, counted.name);
    if (ediError) this.rejectInput(receipt, ediError);
  }

  private rejectInput(receipt: ContainerReceipt, ediError: EdiError): void {
    receipt.error ??= { kind: ediError.kind };
    this.inputError ??= ediError;
  }

  private validateTrailer(
    kind: Envelope,
    header: Segment,
    trailer: Segment,
    count: number,
    counted: string,
  ): EdiError | undefined {
    if (!this.#options.strict) return undefined;
    const control = getValue(header, kind.control);
    const repeated = getValue(trailer, 1);
    if (control !== repeated && stripLeadingZeros(control) !== stripLeadingZeros(repeated)) {
      const reason = `the control number is ${quoteValue(repeated)}, but ${header.tag} has ${quoteValue(control)}; ${STRICT_HINT}`;
      return new EdiError('control', reason, createSegmentLocation(this.segmentNumber, trailer.tag));
    }
    const declared = getValue(trailer, 0);
    if (stripLeadingZeros(declared) === String(count)) return undefined;
    const reason = `the count of ${counted}s is ${quoteValue(declared)}, but the ${kind.name} has ${count}; ${STRICT_HINT}`;
    return new EdiError('count', reason, createSegmentLocation(this.segmentNumber, trailer.tag));
  }

  private closeMessage(segments: Segment[], trailer?: Segment): void {
    const { message, messageType } = this.#dialect;
    const { receipt, described } = this.interchange!;
    const header = segments[0]!;
    const first = this.segmentNumber - segments.length + 1;
    const type = trailer ? getValue(header, messageType) : header.tag;
    const control = getValue(header, trailer ? message.control : 0);
    const record = this.group
      ? { type, control, interchange: described, group: this.group.described, segments }
      : { type, control, interchange: described, segments };
    const ediError =
      (trailer && this.validateTrailer(message, header, trailer, segments.length, 'segment')) ??
      this.addFields(record, first, receipt.syntax);
    if (trailer) this.receipts.addMessage(this.group?.receipt ?? receipt, header, ediError);
    receipt.hasOnlyAcknowledgements = (receipt.hasOnlyAcknowledgements ?? true) && acknowledgementTypes.has(type);
    this.segments = undefined;
    if (this.inputError) return;
    if (ediError)
      this.messages.rejected.push({ error: ediError, raw: { type, control, interchange: described, segments } });
    else {
      this.messages.records.push(record);
      this.messages.starts.push(first);
    }
  }

  private addFields(
    record: { type: string; segments: Segment[]; unmatched?: Segment[] },
    first: number,
    { decimal, delimiters }: Syntax,
  ): EdiError | undefined {
    const { layouts, unmatched, unnamedValues } = this.#options;
    if (!layouts) return undefined;
    const { type, segments } = record;
    const layout = layouts.get(type);
    if (!layout) {
      const reason = `the type is ${quoteValue(type)}, but "messages" describes only ${[...layouts.keys()].join(', ')}`;
      return new EdiError('type', reason, createSegmentLocation(first, segments[0]!.tag));
    }
    try {
      if (unmatched === 'keep') record.unmatched = [];
      const message = {
        segments,
        first,
        decimal,
        shortDates: this.#dialect.segmentRules.allowsShortDates,
        separator: this.#dialect.templateSeparator,
        componentSeparator: delimiters.component,
        rejectsUnnamedValues: unnamedValues === 'refuse',
      };
      readLayout(layout, message, record, record.unmatched);
      return undefined;
    } catch (error) {
      if (error instanceof EdiError) return error;
      throw error;
    }
  }

  private createUnclosedError(event: string): DataError {
    const { interchange, group, message } = this.#dialect;
    const innermost = this.segments ? message : this.group ? group : interchange;
    return this.createError(`${event} before the ${innermost.trailer} that ends the ${innermost.name}`);
  }

  private createError(reason: string, tag?: string): DataError {
    return new DataError(reason, createSegmentLocation(this.segmentNumber, tag));
  }
}

function stripLeadingZeros(number: string): string {
  return number.trim().replace(/^0+(?=.)/, '');
}
