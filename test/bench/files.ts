import { deepStrictEqual, strictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import {
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createTempDirectory } from '../support/servers.ts';
import { createDatabaseVariants } from './clusters.ts';
import { mapOrder, createOrder, STEPS } from './peers/orders.js';
import { printComparison, runInterleaved, measureSeconds, type Plan } from './tools.ts';

/** The file agent waits until a file has not changed for this long, which is excluded from the measurement. */
const STABLE_FOR_MS = 2000;

/** Measures twice, in separate directories: the first batch runs on cold code. */
async function measureTwoBatches(root: string, count: number, move: (batch: string) => Promise<unknown>) {
  const measureRate = (batch: string) => measure(join(root, batch), count, () => move(batch));
  return { perSecond: await measureRate('first'), secondRate: await measureRate('second') };
}

async function measure(root: string, count: number, move: () => Promise<unknown>) {
  for (const name of ['in', 'out']) mkdirSync(join(root, name), { recursive: true });
  for (let index = 0; index < count; index++)
    writeFileSync(join(root, 'in', `${index}.json`), JSON.stringify(createOrder(index)));
  execFileSync('sync');
  await sleep(STABLE_FOR_MS);
  const elapsed = await measureSeconds(move);
  strictEqual(readdirSync(join(root, 'out')).filter((name) => !name.startsWith('.')).length, count);
  for (let index = 0; index < count; index++)
    deepStrictEqual(JSON.parse(readFileSync(join(root, 'out', `${index}.json`), 'utf8')), mapOrder(createOrder(index)));
  return count / elapsed;
}

/** Each result is written atomically and synced before its source is removed, as ours is. */
async function runBaselineScript(root: string) {
  const directory = openSync(join(root, 'out'), 'r');
  for (const name of readdirSync(join(root, 'in'))) {
    const tempFile = join(root, 'out', `.${name}`);
    writeFileSync(tempFile, JSON.stringify(mapOrder(JSON.parse(readFileSync(join(root, 'in', name), 'utf8')))), {
      flush: true,
    });
    renameSync(tempFile, join(root, 'out', name));
    fsyncSync(directory);
    unlinkSync(join(root, 'in', name));
  }
  closeSync(directory);
}

export async function benchmarkFiles(plan: Plan) {
  const count = 10_000 * plan.scale;
  const createProfile = (batch: string) => ({
    name: batch,
    agent: { type: 'file', directory: `${batch}/in` },
    read: { format: 'json' },
    steps: STEPS,
    responses: [{ type: 'file', directory: `${batch}/out` }],
  });
  const results = await runInterleaved(plan, {
    ...createDatabaseVariants((cluster) =>
      measureTwoBatches(cluster.files, count, async (batch) => {
        await cluster.save(createProfile(batch));
        while ((await cluster.getStats(batch)).succeeded < count) await sleep(25);
      }),
    ),
    'A script that syncs one file at a time'() {
      const directory = createTempDirectory();
      return measureTwoBatches(directory.path, count, (batch) =>
        runBaselineScript(join(directory.path, batch)),
      ).finally(directory.remove);
    },
  });
  printComparison(
    `${count.toLocaleString('en')} small files, from directory to directory`,
    results,
    'perSecond',
    'files a second',
    { secondRate: 'a second lot' },
  );
}
