import { redactText } from '@yardmaster/formats';
import type { Json } from '@yardmaster/protocol';

/** Redacts secrets in every key and string of `value`. */
export function redactJson(value: Json): Json {
  if (Array.isArray(value)) return value.map(redactJson);
  if (typeof value === 'string') return redactText(value);
  if (value === null || typeof value !== 'object') return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redactText(key), redactJson(item)]));
}
