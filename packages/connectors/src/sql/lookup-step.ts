import { DataError, isDecimal, stringifyJson } from '@yardmaster/formats';
import { compileTree, DROP, ExpressionError, ProfileError, type StepKind } from '@yardmaster/profile';
import type { Json } from '@yardmaster/protocol';
import { z } from 'zod';
import { TargetError } from '../connector.ts';
import { duration } from '../duration.ts';
import { connectionOptions, type SqlConnection } from './connection-options.ts';
import { type LookupResult, Lookups } from './lookups.ts';

const { url, password } = connectionOptions.shape;

const schema = z
  .strictObject({
    connection: z.string().optional().describe('A saved sql connection.'),
    url: url.optional().describe('Instead of `connection`: the database.'),
    password,
    query: z.string().min(1).describe('The query. `:name` binds that entry of `params`.'),
    params: z.record(z.string(), z.unknown()).default({}).describe('An expression for each `:name` in the query.'),
    into: z
      .string()
      .min(1)
      .optional()
      .describe("The field that gets the result. Without it, the row's columns become fields."),
    rows: z
      .enum(['one', 'all'])
      .default('one')
      .describe('`one` fails on a second row. `all` gives a list, and needs `into`.'),
    missing: z
      .enum(['fail', 'null', 'drop'])
      .default('fail')
      .describe('With `rows: one` and no row: the record fails, gets `null`, or is dropped.'),
    cache: duration
      .optional()
      .describe('How long later jobs may reuse a result. Without it, each job runs its own queries.'),
  })
  .describe('Adds the result of an SQL query to each record. A job queries once for equal parameters.');

type Options = z.output<typeof schema>;

/** Returns a connector's options with its saved connection and its secrets resolved. */
export type ResolveOptions = (type: string, rawOptions: Record<string, Json>) => object;

export function createLookupStep(resolve: ResolveOptions): StepKind<typeof schema> {
  return {
    schema,
    fields: 'unknown',
    readsExternalData: true,
    compile(options, compiler) {
      const { connection, url, password } = options;
      if (!connection === !url || (connection && password)) compiler.problem([], 'give either "connection" or "url"');
      if (options.rows === 'all' && !options.into) compiler.problem(['rows'], 'a list needs "into"');
      if (options.query.includes('${')) compiler.problem(['query'], 'write :name here, and its expression in "params"');
      const params = new Map(
        Object.entries(options.params).map(([name, node]) => [name, compileTree(compiler, node, ['params', name])]),
      );
      const rawOptions = connection
        ? { connection }
        : connectionOptions.safeParse({ url, ...(password && { password }) }).data;
      let lookups: Lookups | undefined;
      return {
        kind: 'await',
        start(context) {
          lookups ??= new Lookups(
            resolve('sql', rawOptions as Record<string, Json>) as SqlConnection,
            context.scope?.filesRoot,
            options,
          );
          const { names } = lookups;
          const unbound = names.find((name) => !params.has(name));
          if (unbound) throw new ProfileError(`lookup: the query binds :${unbound}, which "params" lacks`);
          const find = lookups.createJobLookup();
          return async (record) => {
            const values = names.map((name) => params.get(name)!(record, context));
            return enrichRecord(record, await find(values).catch(rethrowLookupError), options, values);
          };
        },
      };
    },
  };
}

/** A `DataError` fails the record, and a permanent `TargetError` is a profile error. Any other is retried. */
function rethrowLookupError(error: unknown): never {
  if (error instanceof DataError) throw new ExpressionError(error.reason);
  if (error instanceof TargetError && error.advice.permanent) throw new ProfileError(`lookup: ${error.message}`);
  throw error;
}

function enrichRecord(
  record: unknown,
  { columns, records }: LookupResult,
  { into, rows, missing }: Options,
  values: unknown[],
): unknown {
  if (typeof record !== 'object' || record === null || Array.isArray(record) || isDecimal(record)) {
    throw new ExpressionError('the record has no named fields to add to');
  }
  if (rows === 'all') return { ...record, [into!]: records };
  const [row] = records;
  if (records.length > 1)
    throw new ExpressionError(`${records.length} rows match ${stringifyJson(values)}; for a list, set "rows: all"`);
  if (!row && missing === 'fail')
    throw new ExpressionError(`no row matches ${stringifyJson(values)}; to allow that, set "missing"`);
  if (!row && missing === 'drop') return DROP;
  if (into) return { ...record, [into]: row ?? null };
  // If no row matches, existing fields such as the key keep their values.
  return row
    ? { ...record, ...row }
    : {
        ...record,
        ...Object.fromEntries(columns.filter((name) => !Object.hasOwn(record, name)).map((name) => [name, null])),
      };
}
