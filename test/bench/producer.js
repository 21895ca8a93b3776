// Yardmaster's counterpart of peers/run.js: the program that submits, in a separate process.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '@yardmaster/client';
import { measure } from './peers/measure.js';
import { createOrder } from './peers/orders.js';

const IN_FLIGHT = 256;
const task = JSON.parse(process.argv[2]);
const { url, token, entryProfiles, last, background } = task;
const [first] = entryProfiles;
const client = await connect({ url, token });

const getStats = async () =>
  (
    await (
      await fetch(`${url}/api/stats${task.profileCount ? '' : `?profile=${last}`}`, {
        headers: { authorization: `Bearer ${token}` },
      })
    ).json()
  ).jobs;
const before = (await getStats()).succeeded;

let isLoading = background > 0;
/** Submits `background` jobs a second, evenly. */
async function generateLoad() {
  for (let start = performance.now(), sent = 0; isLoading; await sleep(1)) {
    for (; sent < ((performance.now() - start) * background) / 1000; sent++)
      void client.submit(first, JSON.stringify(createOrder(sent)));
  }
}
const loading = generateLoad();

const result = await measure(task, {
  countCompleted: async () => (await getStats()).succeeded - before,
  async submitRange(from, to) {
    const runLoop = async () => {
      while (from < to)
        await client.submit(entryProfiles[from % entryProfiles.length], JSON.stringify(createOrder(from++)));
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, runLoop));
  },
  async runSingleJob(index) {
    const start = performance.now();
    const { status } = await client.run(first, JSON.stringify(createOrder(index)));
    if (status !== 'succeeded') throw new Error(`a job ${status}`);
    return performance.now() - start;
  },
});
isLoading = false;
await loading;
await client.close();
console.log(JSON.stringify(result));
