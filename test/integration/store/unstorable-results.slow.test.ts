import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { waitForChain, waitForJobStatus, shareCluster } from '../../support/shared-cluster.ts';

let cluster;
shareCluster({ database: 'sqlite', workers: 1 }, (started) => (cluster = started).save({ name: 'handler' }));

/** Makes the database reject the outcomes that meet `condition`. Returns a function that ends that. */
function rejectOutcomes(condition) {
  const database = new Sqlite(join(cluster.data, 'yardmaster.db'));
  database.exec(
    `create trigger reject before insert on outcome when ${condition} begin select raise(abort, 'no'); end`,
  );
  const restore = () => void database.exec('drop trigger if exists reject');
  onTestFinished(() => (restore(), void database.close()));
  return restore;
}

const submitters = {
  leader: (profile, body) => cluster.submit(profile, body),
  async worker(profile, body) {
    const response = await cluster.fetch(`/${profile}`, { method: 'POST', body, url: cluster.workers[0].url });
    return response.headers.get('yardmaster-job');
  },
};

test.each(Object.keys(submitters))('a result that the %s cannot store goes to onError', async (recorder) => {
  const name = `${recorder}-fails`;
  const agent = { type: 'http', path: `/${name}`, reply: 'accepted' };
  await cluster.save({ name, agent, onError: { profile: 'handler' } });
  rejectOutcomes("cast(new.output as text) = 'bad'");
  const [job, handler] = await waitForChain(cluster, await submitters[recorder](name, 'bad'), 2);
  expect(job).toMatchObject({ status: 'failed', error: { message: 'the result cannot be stored: no' } });
  expect(handler).toMatchObject({ profile: 'handler', status: 'succeeded' });
});

test.each(Object.keys(submitters))(
  'a job whose failure the %s cannot store either waits, and blocks none',
  async (recorder) => {
    const name = `${recorder}-waits`;
    const agent = { type: 'http', path: `/${name}`, reply: 'accepted' };
    await cluster.save({ name, agent, ...(recorder === 'leader' && { concurrency: 1 }) });
    const restore = rejectOutcomes("(select cast(input as text) from job where seq = new.seq) = 'bad'");
    const id = await submitters[recorder](name, 'bad');
    await waitForJobStatus(cluster, id, 'waiting');
    expect(await cluster.run(name, 'good')).toMatchObject({ status: 'succeeded' });
    restore();
    await waitForJobStatus(cluster, id, 'succeeded');
  },
);
