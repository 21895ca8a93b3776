// Fills a new store with the history of a wholesaler. For speed, the database generates the rows.
import { sql } from 'kysely';

const ROWS_PER_COMMIT = 100_000;

/** Of every ten jobs, three are invoices chained to the order before them. A price list comes once in 20,000. */
const IS_CHILD = 'n % 10 in (2, 5, 8)';
const FAILS = 'n % 211 = 0';
const PROFILE = `case when ${IS_CHILD} then 'invoices' when n % 20000 = 9 then 'price-lists' when n % 10 = 0 then 'edi-orders' else 'orders' end`;
const ORDER = `'{"order":"PO-' || (n + 100000) || '","customer":"' ||
  case n % 4 when 0 then 'Nordlicht Foods' when 1 then 'Harbor Supply' when 2 then 'Alpen Markt' else 'Müller & Söhne' end ||
  '","currency":"EUR","ordered":"2027-01-04","delivery":{"street":"Dock Road 12","zip":"01067","city":"Dresden"},' ||
  '"lines":[{"sku":"A-' || (n % 977) || '","qty":' || (n % 40 + 1) || ',"price":12.5},{"sku":"B-310","qty":2,"price":149.9}],"status":"open"}'`;

/**
 * Job `n` was created at `start + n * stepMs`. The last `unfinished` jobs have no outcome: every seventh of them waits
 * for a retry, and the others are queued.
 */
export async function fillStore({ database }, { jobs, unfinished, start, stepMs, onProgress }) {
  const postgres = database.dialect === 'postgres';
  const toBytes = (text) => (postgres ? `convert_to(${text}, 'UTF8')` : `cast(${text} as blob)`);
  const generateSeries = (from, to) =>
    postgres
      ? `generate_series(${from}::int8, ${to}) as numbers(n)`
      : `(with recursive counted(n) as (select ${from} union all select n + 1 from counted where n < ${to}) select n from counted)`;
  // Statements under the migration lock are allowed to run for long.
  const run = (...statements) =>
    database.withMigrationLock(async (trx) => {
      for (const statement of statements) await sql.raw(statement).execute(trx);
    });
  const created = `${start} + n * ${stepMs}`;
  const ended = jobs - unfinished;

  for (let from = 1; from <= jobs; from += ROWS_PER_COMMIT) {
    const series = generateSeries(from, Math.min(jobs, from + ROWS_PER_COMMIT - 1));
    await run(
      `insert into job (seq, root, child_id, profile, created_at, info, input)
       select n, case when ${IS_CHILD} then n - 1 end, case when ${IS_CHILD} then (n - 1) || '.1' end, ${PROFILE}, ${created},
         case when n % 3 = 0 then '{"name":"order-' || n || '.json"}' end, ${toBytes(ORDER)}
       from ${series}`,
      `insert into outcome (seq, status, version, node, attempts, started_at, ended_at, error, output)
       select n, case when ${FAILS} then 'failed' when n % 5003 = 0 then 'cancelled' else 'succeeded' end, 1,
         case when n % 1009 = 0 then 'edi-worker' else 'worker-' || (n / 10 % 2 + 1) end, 1, ${created} + 2, ${created} + 3 + n % 9,
         case when ${FAILS} then '{"kind":"data","line":1,"message":"input line 1, field qty: Q' || n || ' is not an integer"}' end,
         case when not (${FAILS}) then ${toBytes(`'{"id":"INV-' || n || '","total":' || (n % 9000) || '.5}'`)} end
       from ${series} where n <= ${ended}`,
      `insert into failure (seq, root, profile, at)
       select n, case when ${IS_CHILD} then n - 1 else n end, ${PROFILE}, ${created} + 3 + n % 9
       from ${series} where n <= ${ended} and ${FAILS}`,
      `insert into pending (seq, profile, state, due_at, attempts, losses)
       select n, ${PROFILE}, 'timer', ${Date.now() + 86_400_000}, 1, 0 from ${series} where n > ${ended} and n % 7 = 0`,
    );
    onProgress?.(Math.min(jobs, from + ROWS_PER_COMMIT - 1));
  }
  const count = (condition) => `sum(case when ${condition} then 1 else 0 end)`;
  await run(
    `insert into tally (profile, writer, open, waiting, succeeded, failed, cancelled, run_ms)
     select job.profile, 'history', ${count('status is null and state is null')}, ${count(`state = 'timer'`)},
       ${['succeeded', 'failed', 'cancelled'].map((status) => count(`status = '${status}'`)).join(', ')},
       coalesce(sum(ended_at - started_at), 0)
     from job left join outcome on outcome.seq = job.seq left join pending on pending.seq = job.seq group by job.profile`,
    `insert into lane (profile, watermark) select profile, ${ended} from tally where open > 0`,
    `update counter set value = ${jobs} where name = 'job'`,
    ...(postgres ? ['analyze'] : []),
  );
}
