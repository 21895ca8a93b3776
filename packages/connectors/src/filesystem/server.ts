import { z } from 'zod';
import type { Connection, Delivery } from '../connector.ts';
import { interval } from '../schedule.ts';

export const timeoutOption = interval.prefault('30s').describe('The timeout for each reply from the server.');

export const hostOption = z
  .string()
  .regex(/^[^\s/@]+$/, 'write a host name or address alone, such as files.example.com')
  .describe("The server's name or address.");

export const portOption = z.int().min(1).max(65_535);

interface Closable {
  close(): void;
}

/** One client in this process for all deliveries with the same connection options. */
export function getSharedClient<Schema extends z.ZodObject, Client extends Closable>(
  connection: Connection<Schema>,
  options: Record<string, unknown>,
  delivery: Delivery,
  open: () => Client,
): Client {
  const identity = Object.keys(connection.options.shape).map((name) => options[name]);
  return delivery.shared(`${connection.type} ${JSON.stringify(identity)}`, open, (client) => client.close());
}

/** Runs `operation`, and closes `client` afterwards or when `signal` aborts. */
export async function withClient<T>(client: Closable, signal: AbortSignal, operation: () => Promise<T>): Promise<T> {
  const close = (): void => client.close();
  signal.addEventListener('abort', close);
  try {
    signal.throwIfAborted();
    return await operation();
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}
