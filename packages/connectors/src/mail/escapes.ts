import { DataError, quoteValue } from '@yardmaster/formats';

const ADDRESS_OR_PART = /^[^\s"(),:;<>@[\\\]]*@?[^\s"(),:;<>@[\\\]]*$/;

export const toSingleLine = (value: string): string => value.replace(/\p{Cc}+/gu, ' ');

/** Data is one address, a part of one, or a display name. It can never add a recipient. */
export function escapeAddress(value: string, before: string): string {
  const text = toSingleLine(value).trim();
  const escaped = text.replace(/["\\]/g, '\\$&');
  if (before.replace(/\\./g, '').split('"').length % 2 === 0) return escaped;
  if (ADDRESS_OR_PART.test(text)) return text;
  if (!text.includes('@') && !/[<@][^\s>,]*$/.test(before)) return `"${escaped}"`;
  throw new DataError(`${quoteValue(value)} is not one mail address`);
}

export const escapeHtml = (value: string): string =>
  value.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
