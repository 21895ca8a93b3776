/** Beyond this count, messages get generated numbers, which bounds memory use. */
const MAX_PRESERVED_COUNT = 10_000;

/** Allocates message control numbers that are unique within one envelope. */
export class MessageControls {
  count = 0;
  private readonly preserved = new Set<string>();
  private highestGenerated = 0;
  readonly #digits: number;

  /** `digits` is the minimum length of a generated number. */
  constructor(digits: number) {
    this.#digits = digits;
  }

  /** `requested` is the number in the message's own header, or empty. It is preserved if unused. */
  allocate(requested: string): string {
    this.count++;
    const mayBeGenerated = this.highestGenerated > 0 && Number(requested) <= this.highestGenerated;
    if (
      requested !== '' &&
      !mayBeGenerated &&
      !this.preserved.has(requested) &&
      this.preserved.size < MAX_PRESERVED_COUNT
    ) {
      this.preserved.add(requested);
      return requested;
    }
    let control: string;
    do control = String(++this.highestGenerated).padStart(this.#digits, '0');
    while (this.preserved.has(control));
    return control;
  }
}
