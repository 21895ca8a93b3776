import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import { onRecorded } from './recording.js';

const logger = new Logger(() => () => {});

export async function producer({ url }) {
  const utils = await makeWorkerUtils({ connectionString: url, logger });
  await utils.migrate();
  let added = 0;
  return {
    add: (orders) => (
      (added += orders.length),
      utils.addJobs(orders.map((payload) => ({ identifier: 'order', payload })))
    ),
    addOne: (payload) => (added++, utils.addJob('order', payload)),
    // It stores no outcome: a completed job is deleted.
    countCompleted: () =>
      utils.withPgClient(async (client) =>
        (await client.query('select 1 from graphile_worker._private_jobs order by id desc limit 1')).rowCount
          ? 0
          : added,
      ),
  };
}

export async function worker({ url }, convert, onCompleted) {
  if (onCompleted) onRecorded(/^delete from .*_private_jobs/, onCompleted);
  await run({
    logger,
    taskList: { order: (payload) => void convert(payload) },
    preset: {
      worker: {
        connectionString: url,
        concurrentJobs: 24,
        maxPoolSize: 26,
        localQueue: { size: 500 },
        completeJobBatchDelay: 0,
        failJobBatchDelay: 0,
      },
    },
  });
}
