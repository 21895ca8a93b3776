import { DataError } from '../data-error.ts';
import type { EdiErrorKind, EdiError } from './edi-error.ts';
import type { Syntax } from './dialect.ts';
import type { Segment } from './segment.ts';

/** These limit the receipts that are stored for one input. */
const MAX_RECEIPTS = 100_000;
const MAX_ACCEPTED_LISTED = 10_000;

/** The validation result of one envelope. */
export interface Receipt {
  header: Segment;
  error?: Pick<EdiError, 'segment'> & { kind: EdiErrorKind };
}

export interface ContainerReceipt extends Receipt {
  /** The messages directly inside: all rejected ones, and accepted ones up to `MAX_ACCEPTED_LISTED`. */
  messages: Receipt[];
  received: number;
  rejected: number;
  /** The count in the trailer, once it has been read. */
  declared?: string;
}

export interface InterchangeReceipt extends ContainerReceipt {
  syntax: Syntax;
  groups: ContainerReceipt[];
  /** Undefined until the first message is complete. Acknowledging acknowledgements would loop forever. */
  hasOnlyAcknowledgements?: boolean;
}

/** Stores the receipts of envelopes, in bounded memory, until they are acknowledged. */
export class Receipts {
  private readonly interchanges: InterchangeReceipt[] = [];
  private receiptCount = 0;
  private acceptedListed = 0;

  openInterchange(header: Segment, syntax: Syntax): InterchangeReceipt {
    const receipt = { ...createContainerReceipt(header), syntax, groups: [] };
    this.store(this.interchanges, receipt);
    return receipt;
  }

  openGroup(interchange: InterchangeReceipt, header: Segment): ContainerReceipt {
    const receipt = createContainerReceipt(header);
    this.store(interchange.groups, receipt);
    return receipt;
  }

  addMessage(parent: ContainerReceipt, header: Segment, error: Receipt['error']): void {
    parent.received++;
    if (error) {
      parent.rejected++;
      this.store(parent.messages, { header, error: { kind: error.kind, segment: error.segment } });
    } else if (++this.acceptedListed <= MAX_ACCEPTED_LISTED) this.store(parent.messages, { header });
  }

  getAll(): InterchangeReceipt[] {
    if (this.receiptCount <= MAX_RECEIPTS) return this.interchanges;
    throw new DataError(`more than ${MAX_RECEIPTS} envelopes of one input cannot be acknowledged; split the input`);
  }

  private store<Stored extends Receipt>(list: Stored[], receipt: Stored): void {
    if (++this.receiptCount > MAX_RECEIPTS) return;
    // V8 keeps a slice of 13 or more characters as a view, which would hold its whole chunk in memory.
    for (const components of receipt.header.elements) {
      components.forEach((value, index) => {
        if (value.length > 12) components[index] = Buffer.from(value).toString();
      });
    }
    list.push(receipt);
  }
}

function createContainerReceipt(header: Segment): ContainerReceipt {
  return { header, messages: [], received: 0, rejected: 0 };
}
