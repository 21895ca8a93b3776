// Measures one peer with two worker processes, and prints the result as JSON. The argument is the task, as JSON.
import { strictEqual } from 'node:assert';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { summarizeLatencies, measure } from './measure.js';
import { sumCents, mapOrder, createOrder } from './orders.js';

const BATCH_SIZE = 128;
const task = JSON.parse(process.argv[2]);
const peer = await import(`./${task.peer}.js`);
const now = () => Number(process.hrtime.bigint()) / 1e6;

if (process.send) {
  let cents = 0;
  let startedAt;
  const convert = (data) => {
    if (task.measuresLatency) startedAt = now();
    const mapped = mapOrder(data);
    cents += Math.round(mapped.total * 100);
    return mapped;
  };
  await peer.worker(task, convert, task.measuresLatency ? () => process.send({ startedAt, at: now() }) : undefined);
  process.on('message', () => process.send({ cents })).on('disconnect', () => process.exit());
  process.send('ready');
} else {
  const producer = await peer.producer(task);
  const workers = [1, 2].map(() => fork(import.meta.filename, [process.argv[2]]));
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  let onSignal;
  for (const worker of workers) worker.on('message', (message) => message.at && onSignal(message));
  const starts = [];

  const result = await measure(task, {
    countCompleted: () => producer.countCompleted(),
    async submitRange(from, to) {
      const runLoop = async () => {
        while (from < to)
          await producer.add(Array.from({ length: Math.min(BATCH_SIZE, to - from) }, () => createOrder(from++)));
      };
      await Promise.all([runLoop(), runLoop()]);
    },
    async runSingleJob(index) {
      const start = now();
      const signal = new Promise((resolve) => (onSignal = resolve));
      const [{ startedAt, at }] = await Promise.all([signal, producer.addOne(createOrder(index))]);
      starts.push(startedAt - start);
      return at - start;
    },
  });
  const sums = await Promise.all(workers.map((worker) => (worker.send('sum'), once(worker, 'message'))));
  strictEqual(sums[0][0].cents + sums[1][0].cents, sumCents(0, result.count));
  console.log(
    JSON.stringify(task.measuresLatency ? { ...result, startMs: summarizeLatencies(task, starts).medianMs } : result),
  );
  process.exit();
}
