// Generates load from a separate process. Replies to each IPC message with the number of completed jobs.
import { connect } from '@yardmaster/client';

const IN_FLIGHT = 256;

const client = await connect({ url: process.env.YARDMASTER_URL, token: process.env.YARDMASTER_TOKEN });
const order = JSON.stringify({ order: 'PO-1', customer: 'Harbor Supply', note: 'x'.repeat(240) });
let jobs = 0;
process.on('message', () => process.send(jobs)).on('disconnect', () => process.exit());
await Promise.all(
  Array.from({ length: IN_FLIGHT }, async () => {
    for (;;) {
      await client.run('orders', order);
      jobs++;
    }
  }),
);
