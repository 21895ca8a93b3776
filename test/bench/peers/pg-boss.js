import { PgBoss } from 'pg-boss';
import { onRecorded } from './recording.js';

export async function producer({ url }) {
  const boss = await new PgBoss(url).start();
  await boss.createQueue('orders', { notify: true });
  let added = 0;
  const unfinished = "select 1 from pgboss.job where name = 'orders' and state < 'completed' limit 1";
  return {
    add: (orders) => (
      (added += orders.length),
      boss.insert(
        'orders',
        orders.map((data) => ({ data })),
      )
    ),
    addOne: (data) => (added++, boss.send('orders', data)),
    countCompleted: async () => ((await boss.getDb().executeSql(unfinished)).rows.length > 0 ? 0 : added),
  };
}

export async function worker({ url }, convert, onCompleted) {
  if (onCompleted) onRecorded(/SET completed_on = .*\s+state = 'completed'/, onCompleted);
  const boss = await new PgBoss({ connectionString: url, useListenNotify: true }).start();
  const options = {
    batchSize: 1000,
    burstWhenBatchFull: true,
    pollingIntervalSeconds: 0.5,
    notifyPollingIntervalSeconds: 0.5,
  };
  await boss.work('orders', options, async (jobs) => {
    for (const { data } of jobs) convert(data);
  });
}
