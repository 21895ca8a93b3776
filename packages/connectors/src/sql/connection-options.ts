import { z } from 'zod';
import { createAddressShape } from '../address.ts';

export const SERVER_SCHEMES = ['postgres', 'postgresql', 'mysql', 'mariadb'];

export const connectionOptions = z.strictObject(
  createAddressShape(
    [...SERVER_SCHEMES, 'sqlite'],
    'The database: `postgres://host/name`, `mysql://host/name`, `mariadb://host/name` or `sqlite:path`.',
  ),
);

export type SqlConnection = z.output<typeof connectionOptions>;

/** The path in a `sqlite:` URL, taken as written. */
export const getSqlitePath = (url: string): string | undefined => /^sqlite:(?:\/\/)?(.*)$/s.exec(url)?.[1];

export const columnNames = z
  .union([z.string().min(1), z.array(z.string().min(1)).min(1)])
  .transform((names) => [names].flat());
