import { Decoder, parseExactNumber, isDecimal } from '@yardmaster/formats';
import type { Json } from '@yardmaster/protocol';
import { parseCharset } from '../conversion/pipeline.ts';

/** The number of characters that may still be copied. */
export interface SizeBudget {
  remaining: number;
}

const MAX_DEPTH = 64;

/** Converts `value` to plain JSON. A number that a double cannot represent becomes a string; `…` marks truncation. */
export function toPlainValue(value: unknown, budget: SizeBudget = { remaining: Infinity }, depth = 0): Json {
  budget.remaining -= 8;
  if (typeof value === 'string') {
    const maxLength = Math.max(budget.remaining, 80);
    budget.remaining -= value.length;
    return value.length > maxLength ? `${value.slice(0, maxLength)}…` : value;
  }
  if (typeof value === 'number') return Number.isFinite(value) ? value + 0 : String(value);
  if (typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return String(value);
  if (isDecimal(value)) {
    const exact = parseExactNumber(value.toFixed());
    return isDecimal(exact) ? exact.toFixed() : exact;
  }
  if (value instanceof Date) return value.toJSON();
  if (typeof value !== 'object' || value === null) return null;
  if (depth > MAX_DEPTH) return '…';

  const members: [string, Json][] = [];
  for (const [key, member] of Object.entries(value)) {
    budget.remaining -= key.length;
    if (budget.remaining < 0) {
      members.push(['…', '…']);
      break;
    }
    members.push([key, toPlainValue(member, budget, depth + 1)]);
  }
  return Array.isArray(value) ? members.map(([, member]) => member) : Object.fromEntries(members);
}

/** Decodes `bytes`, or returns `undefined` if they are not text. `isComplete` is false for a truncated payload. */
export function decodeText(bytes: Uint8Array, mediaType = '', isComplete = true): string | undefined {
  if (/zip|openxmlformats/.test(mediaType)) return undefined;
  try {
    return new Decoder(parseCharset(mediaType)).push(bytes, isComplete);
  } catch {
    return undefined;
  }
}
