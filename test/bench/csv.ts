import { ok, strictEqual } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROGRAM } from '../support/node-process.ts';
import { createTempDirectory } from '../support/servers.ts';
import { createDatabaseVariants, getPeakMb } from './clusters.ts';
import { mapOrder, createOrder, STEPS } from './peers/orders.js';
import { getPeerProgram, printComparison, runInterleaved, measureSeconds, type Plan } from './tools.ts';

const COLUMNS = ['order_id', 'status', 'customer', 'ordered', 'sku', 'qty', 'price', 'city'];
const PROFILE = {
  name: 'orders',
  read: { format: 'csv', columns: { qty: 'integer', price: 'number' } },
  steps: [{ filter: "record.status !== 'cancelled'" }, ...STEPS],
  write: { format: 'jsonl' },
};

/** Returns the sum, in cents, that the output's totals must have. */
function generate(file: string, megabytes: number) {
  const descriptor = openSync(file, 'w');
  let cents = 0;
  for (let index = 0, bytes = writeSync(descriptor, `${COLUMNS.join()}\n`); bytes < megabytes * 1e6;) {
    const orders = Array.from({ length: 1000 }, () => createOrder(index++));
    for (const record of orders) if (record.status === 'open') cents += Math.round(mapOrder(record).total * 100);
    bytes += writeSync(
      descriptor,
      orders.map((record) => `${COLUMNS.map((column) => record[column]).join()}\n`).join(''),
    );
  }
  closeSync(descriptor);
  return cents;
}

async function checkOutput(input: Readable, cents: number) {
  let sum = 0;
  await once(
    createInterface({ input }).on('line', (line) => (sum += Math.round(JSON.parse(line).total * 100))),
    'close',
  );
  strictEqual(sum, cents);
}

function createClusterRun(file: string, cents: number) {
  return async (cluster) => {
    await cluster.save(PROFILE);
    const client = await cluster.createClient();
    let id;
    const elapsed = await measureSeconds(async () => {
      ({ id } = await client.submit('orders', createReadStream(file, { highWaterMark: 1 << 20 })));
      for (let job; (job = await cluster.getJob(id)).status !== 'succeeded'; await sleep(25))
        ok(!job.error, job.error?.message);
    });
    await checkOutput(Readable.fromWeb((await cluster.fetch(`/api/jobs/${id}/output`)).body), cents);
    return { seconds: elapsed, peakMb: getPeakMb(cluster) };
  };
}

export async function benchmarkCsv(plan: Plan) {
  const directory = createTempDirectory();
  const [file, result, profile] = ['orders.csv', 'orders.jsonl', 'orders.yaml'].map((name) =>
    join(directory.path, name),
  );
  const cents = generate(file, 100 * plan.scale);
  writeFileSync(profile, JSON.stringify(PROFILE));
  const command =
    (program: () => string, ...args: string[]) =>
    async () => {
      const [path, out] = [program(), openSync(result, 'w')];
      const elapsed = await measureSeconds(async () =>
        strictEqual((await once(spawn(path, args, { stdio: ['ignore', out, 2] }), 'exit'))[0], 0),
      );
      closeSync(out);
      await checkOutput(createReadStream(result), cents);
      return { seconds: elapsed };
    };
  const miller = '$* = {"id": $order_id, "customer": {"name": toupper($customer)}, "total": $price * $qty}';
  const select = `select order_id as id, {'name': upper(customer)} as customer, price * qty as total from '${file}' where status <> 'cancelled'`;
  const results = await runInterleaved(plan, {
    'Yardmaster, run': command(() => process.execPath, PROGRAM, 'run', profile, file),
    ...createDatabaseVariants(createClusterRun(file, cents)),
    Miller: command(
      () => getPeerProgram('mlr'),
      '--icsv',
      '--ojsonl',
      'filter',
      '$status != "cancelled"',
      'then',
      'put',
      miller,
      file,
    ),
    DuckDB: command(() => getPeerProgram('duckdb'), '-c', `copy (${select}) to '/dev/stdout' (format json)`),
  }).finally(directory.remove);
  printComparison(`${100 * plan.scale} MB of CSV to JSON Lines`, results, 'seconds', 'seconds', {
    peakMb: 'largest node, MB',
  });
}

export async function benchmarkMemory(plan: Plan) {
  const directory = createTempDirectory();
  const file = join(directory.path, 'orders.csv');
  const results = await runInterleaved(
    { ...plan, runs: 1 },
    createDatabaseVariants(createClusterRun(file, generate(file, 2000 * plan.scale))),
  ).finally(directory.remove);
  printComparison(`${2000 * plan.scale} MB of CSV through the cluster, once`, results, 'seconds', 'seconds', {
    peakMb: 'largest node, MB',
  });
}
