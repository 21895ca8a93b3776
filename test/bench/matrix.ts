// Everything else, on inputs of three sizes, in one table. Each cell runs for about a second, after as long a warm-up.
import { ok, strictEqual } from 'node:assert';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { request } from 'undici';
import type { Cluster } from '../support/cluster.ts';
import { PROGRAM } from '../support/node-process.ts';
import { query } from '../support/postgres.ts';
import { withCluster, withPostgres } from './clusters.ts';
import { createBatches, cases, write } from './format-cases.mjs';
import { formatNumber, runProgram, printTable, measureSeconds, type Plan } from './tools.ts';

const SIZES = { '1 KB': 1e3, '100 KB': 1e5, '10 MB': 1e7 };
const IN_FLIGHT = { 1e3: 256, 1e5: 16, 1e7: 2 };
const LINES = { read: { format: 'jsonl' } };

const STEPS = {
  filter: "record.status !== 'cancelled'",
  map: { number: 'record.id', buyer: { name: 'record.customer.trim()' }, net: 'record.price * record.qty' },
  set: { vat: 'round(record.price * record.qty * 0.19, 2)' },
  split: "record.customer.split(' ')",
  group: { by: 'record.customer', sum: { net: 'record.price * record.qty' } },
  sort: [{ by: 'record.price', order: 'desc' }, 'record.id'],
  distinct: 'record.sku',
  validate: { schema: { type: 'object', required: ['id', 'qty'] }, rules: ['record.qty > 0'] },
  script: 'record.code = record.sku.toLowerCase(); return record;',
};

async function writeRecords(format: string, records: number) {
  const chunks: Uint8Array[] = [];
  await write(format, createBatches(format, records), (chunk) => chunks.push(Buffer.from(chunk)));
  return Buffer.concat(chunks);
}

/** Creates an input of about `bytes` bytes. A workbook is never as small as 1 KB. */
async function createInput(format: string, bytes: number) {
  const perRecord = (await writeRecords(format, 2000)).length / 2000;
  return writeRecords(format, Math.max(1, Math.round(bytes / perRecord)));
}

/** Returns completions of `call` per second, with `concurrency` calls in flight. */
async function measureRate(call: () => Promise<unknown>, concurrency: number, ms: number) {
  let count = 0;
  const run = async () => {
    const endAt = performance.now() + ms;
    count = 0;
    const runLoop = async () => {
      do await call().then(() => count++);
      while (performance.now() < endAt);
    };
    await Promise.all(Array.from({ length: concurrency }, runLoop));
  };
  await run();
  const elapsed = await measureSeconds(run);
  return count / elapsed;
}

async function measureRows(cluster: Cluster, { scale }: Plan, targets: { http: string; sql: string }) {
  const client = await cluster.createClient();
  const rows: string[][] = [];
  const only = process.env.BENCH_ONLY;
  async function measureRow(
    name: string,
    profile: object,
    call: (input: Buffer) => Promise<unknown>,
    concurrency?: number,
  ) {
    if (only && !new RegExp(only).test(name)) return;
    await cluster.save({ name: 'timed', ...profile });
    const cells = [name];
    for (const bytes of Object.values(SIZES)) {
      const input = await createInput(profile.read?.format ?? 'jsonl', bytes);
      writeFileSync(join(cluster.data, 'input'), input);
      const rate = await measureRate(() => call(input), concurrency ?? IN_FLIGHT[bytes], 700 * scale);
      cells.push(`${formatNumber(rate)} (${formatNumber((rate * input.length) / 1e6)})`);
    }
    console.error(`  ${cells.join('  ')}`);
    rows.push(cells);
  }
  let sent = 0;
  async function run(input: Buffer) {
    const job = await client.run('timed', input, { name: `input-${sent++ % 1000}` });
    strictEqual(job.status, 'succeeded', job.error?.message);
    ok(job.output.length > 0);
  }
  async function post(body: Buffer) {
    const headers = { authorization: `Bearer ${cluster.token}` };
    const response = await request(`${cluster.url}/api/profiles/timed/jobs`, { method: 'POST', body, headers });
    strictEqual(response.statusCode, 202, await response.body.text());
  }
  const env = { ...process.env, YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token };
  const command = (...args: string[]) => runProgram(process.execPath, [PROGRAM, ...args], { env, maxBuffer: Infinity });

  await measureRow('Bytes passed through', {}, run);
  await measureRow('REST submit, until stored', {}, post);
  for (const [format, options] of Object.entries(cases)) {
    const profile = { read: { format, ...options.read }, write: { format, ...options.write } };
    await measureRow(`Reading and writing \`${format}\``, profile, run);
  }
  for (const [step, options] of Object.entries(STEPS))
    await measureRow(`The step \`${step}\``, { ...LINES, steps: [{ [step]: options }] }, run);
  await measureRow('`orderBy`, 1,000 keys', { ...LINES, orderBy: 'input.name' }, run);
  await measureRow('`concurrency: 16`', { ...LINES, concurrency: 16 }, run);
  await measureRow('`rate: 100000/s`', { ...LINES, rate: '100000/s' }, run);
  await measureRow('An HTTP response', { responses: [{ type: 'http', url: targets.http }] }, run);
  await measureRow(
    'An SQL response',
    { ...LINES, responses: [{ type: 'sql', url: targets.sql, table: 'orders' }] },
    run,
  );

  const [file, profile] = ['input', 'timed.yaml'].map((name) => join(cluster.data, name));
  const mapping = { ...LINES, steps: [{ map: STEPS.map }] };
  writeFileSync(profile, JSON.stringify({ name: 'timed', ...mapping }));
  await measureRow('`yardmaster run`', mapping, () => command('run', profile, file), 1);
  await measureRow('`yardmaster submit --wait`', mapping, () => command('submit', 'timed', file, '--wait'), 1);

  for (const [name, search] of [
    ['The job list, 100 at a time', 'limit=100'],
    ['A search by name', 'limit=100&q=input-777'],
  ])
    rows.push([
      name,
      formatNumber(await measureRate(() => cluster.api('GET', `/jobs?${search}`), 1, 700 * scale)),
      '',
      '',
    ]);
  return rows;
}

export async function benchmarkMatrix(plan: Plan) {
  const sink = createServer((incoming, response) => void incoming.resume().on('end', () => response.end()));
  await once(sink.listen(0, '127.0.0.1'), 'listening');
  const rows = await withPostgres(async (sql) => {
    const columns = 'id text, customer text, sku text, qty int, price numeric, ordered date, status text';
    await query(sql, `create table orders (${columns})`);
    return withCluster({}, (cluster) =>
      measureRows(cluster, plan, { http: `http://127.0.0.1:${sink.address().port}`, sql }),
    );
  }).finally(() => sink.close());
  printTable('Everything else, on SQLite: calls a second (MB a second)', ['', ...Object.keys(SIZES)], rows);
}
