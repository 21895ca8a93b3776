/** One section of a number format that pads whole numbers with zeros, such as `00000\-0000`. */
interface MaskSection {
  isSelected(value: number): boolean;
  /** Undefined if the section is an ordinary number format. `#` and `0` are placeholders; literals are in arrays. */
  tokens?: (string | [literal: string])[];
}

export type DigitMask = MaskSection[];

const TOKEN = /"[^"]*"|[\\_*].|\[[^\]]*\]|./gs;
const CONDITION = /^\[(<=|>=|<>|<|>|=)\s*(-?[\d.]+)\]$/;

/** Returns undefined unless a section of the format `code` has a zero before its last digit placeholder. */
export function parseDigitMask(code: string): DigitMask | undefined {
  const sections: string[][] = [[]];
  for (const [token] of code.matchAll(TOKEN)) {
    if (token === ';') sections.push([]);
    else sections.at(-1)!.push(token);
  }
  const mask = sections.map(parseSection);
  return mask.some(({ tokens }) => tokens) ? mask : undefined;
}

function parseSection(source: string[]): MaskSection {
  let isSelected: MaskSection['isSelected'] = () => true;
  let isMask = true;
  const tokens: NonNullable<MaskSection['tokens']> = [];
  for (const token of source) {
    const [, operator, operand] = CONDITION.exec(token) ?? [];
    if (operator) isSelected = (value) => operator.includes(['<', '=', '>'][Math.sign(value - Number(operand)) + 1]!);
    else if (token === '0' || token === '#') tokens.push(token);
    else if (/\p{Sc}|^\[[hms]+\]/iu.test(token.replace(/^\[\$-.*/, ''))) isMask = false;
    else if (token[0] === '"') tokens.push([token.slice(1, -1)]);
    else if (token[0] === '\\') tokens.push([token.slice(1)]);
    else if (/^[-+ ():/]$/.test(token)) tokens.push([token]);
    // Padding, colours and locales show no text.
    else if (!/^[_*[]/.test(token)) isMask = false;
  }
  const placeholders = tokens.filter((token) => typeof token === 'string');
  return { isSelected, tokens: isMask && placeholders.slice(0, -1).includes('0') ? tokens : undefined };
}

/** The text that a spreadsheet shows for `value`, or `value` itself if the mask does not apply to it. */
export function applyDigitMask(value: number, mask: DigitMask): string | number {
  const tokens = mask.find((section) => section.isSelected(value))?.tokens;
  if (!tokens || !Number.isSafeInteger(value) || value < 0) return value;
  const firstIndex = tokens.findIndex((token) => typeof token === 'string');
  const digits = String(value);
  let remainingCount = digits.length;
  let text = '';
  for (let index = tokens.length - 1; index >= 0; index--) {
    const token = tokens[index]!;
    if (typeof token !== 'string') text = token[0] + text;
    else if (remainingCount === 0) text = (token === '0' ? '0' : '') + text;
    // The first placeholder takes all digits that the others have no room for.
    else text = (index === firstIndex ? digits.slice(0, remainingCount) : digits[--remainingCount]!) + text;
  }
  return text.trim();
}
