import { DataError, quoteValue } from '@yardmaster/formats';
import { z } from 'zod';
import type { Delivery, Escape } from '../connector.ts';

export const maxBytes = z
  .int()
  .min(1)
  .max(256 * 1024 * 1024 - 65_536)
  .default(16 * 1024 * 1024)
  .describe('The largest output to send. Each message is buffered in memory.');

/** Topics have no escape syntax, so data that matches `forbidden` (a separator or wildcard) is rejected. */
export function createTopicLevelEscape(forbidden: RegExp, rule: string): Escape {
  return (value) => {
    if (value !== '' && !forbidden.test(value) && !/[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u.test(value))
      return value;
    throw new DataError(`${quoteValue(value)} cannot be ${rule}`);
  };
}

export interface Publisher {
  readonly closed: boolean;
  close(): Promise<void>;
}

/** This process's publisher of that name. One that failed to open or has closed is replaced. */
export async function getSharedPublisher<T extends Publisher>(
  delivery: Delivery,
  name: string,
  open: () => Promise<T>,
): Promise<T> {
  const slot = delivery.shared<{ opening?: Promise<T>; publisher?: T }>(
    name,
    () => ({}),
    async ({ opening, publisher }) => (publisher ?? (await opening?.catch(() => undefined)))?.close(),
  );
  if (slot.publisher && !slot.publisher.closed) return slot.publisher;
  slot.publisher = undefined;
  slot.opening ??= open()
    .then((publisher) => (slot.publisher = publisher))
    .finally(() => (slot.opening = undefined));
  return slot.opening;
}
