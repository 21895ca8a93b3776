// Faults that involve an operator or a target. Each submits its own input in addition to the load.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import Sqlite from 'better-sqlite3';
import { createEnvironment, PROGRAM } from '../../support/node-process.ts';
import { createDatabase, query } from '../../support/postgres.ts';
import { findFreePort } from '../../support/servers.ts';
import { createFileResponse, retry } from '../../support/workload.ts';
import type { FaultKind, FaultContext } from './kinds.ts';

const JOB_COUNT = 12;
const ORDERING_KEY_COUNT = 8;

let inputCount = 0;

/** Repeats `call` while it answers 503, as it may just after a full disk or during a handover. */
function retryWhileUnavailable({ waitUntil }: FaultContext, call: () => Promise<unknown>) {
  return waitUntil('the API', () =>
    call().then(
      () => true,
      (error: Error) => (error.message.includes('answered 503') ? false : Promise.reject(error)),
    ),
  );
}

const saveProfile = (context: FaultContext, profile: Record<string, unknown>) =>
  retryWhileUnavailable(context, () => context.cluster.save(profile));

function submitJob(context: FaultContext, profile: string, input: string, query = '') {
  return retryWhileUnavailable(context, async () => {
    const { id } = await context.cluster.api('POST', `/profiles/${profile}/jobs?${query}`, input, {
      'idempotency-key': input,
    });
    context.inspector.accepted.set(input, id);
  });
}

async function submitJobs(context: FaultContext, profile: string) {
  const inputs = Array.from({ length: JOB_COUNT }, () => `${profile}-${++inputCount}`);
  for (const input of inputs) await submitJob(context, profile, input);
  return inputs;
}

function waitForFiles({ inspector, waitUntil }: FaultContext, inputs: string[], directory: string) {
  return waitUntil(`deliveries to ${directory}`, async () =>
    inputs.every((input) => inspector.hasDelivery(directory, input)),
  );
}

/** Jobs wait at an unreachable target. That response and the next are removed, and a new one is put first. */
async function editProfile(context: FaultContext) {
  const { inspector, worker, waitUntil } = context;
  const save = (...responses: object[]) => saveProfile(context, { name: 'edited', retry, responses });
  const unreachable = { type: 'http', url: `http://127.0.0.1:${await findFreePort()}` };
  await save(
    createFileResponse('edited-first'),
    unreachable,
    createFileResponse('edited-removed'),
    createFileResponse('edited-last'),
  );
  const inputs = await submitJobs(context, 'edited');
  await waitForFiles(context, inputs, 'edited-first');
  await worker.kill();
  await waitUntil('the save', () =>
    save(createFileResponse('edited-new'), createFileResponse('edited-first'), createFileResponse('edited-last')).catch(
      () => false,
    ),
  );
  await worker.start();
  await waitForFiles(context, inputs, 'edited-last');
  const misdirected = inputs.find((input) => inspector.hasDelivery('edited-removed', input));
  if (misdirected) throw new Error(`${misdirected} reached a response that had been removed`);
}

/** Each failed job is retried and replayed through both controllers at once, while the leader dies. */
async function replayFailures(context: FaultContext) {
  const { cluster, inspector, leader, random, waitUntil } = context;
  const profile = { name: 'replayed', retry, responses: [createFileResponse('replayed')] };
  await saveProfile(context, { ...profile, read: { format: 'json' } });
  const inputs = await submitJobs(context, 'replayed');
  const ids = inputs.map((input) => inspector.accepted.get(input)!);
  await waitUntil('failures', async () =>
    (await Promise.all(ids.map((id) => cluster.getJob(id)))).every(({ error }) => error),
  );
  await saveProfile(context, profile);

  async function requestUntilAnswered(url: string, path: string) {
    await sleep(random.between(0, 300));
    await waitUntil(path, async () => {
      const response = await cluster.fetch(path, { method: 'POST', url }).catch(() => undefined);
      await response?.text().catch(() => {});
      return response && response.status < 500;
    });
  }
  const paths = ids.flatMap((id) => [`/api/jobs/${id}/retry`, `/api/jobs/${id}/replay`]);
  await Promise.all([
    ...cluster.controllers.flatMap(({ url }) => paths.map((path) => requestUntilAnswered(url, path))),
    sleep(150)
      .then(() => leader.kill())
      .then(() => leader.start()),
  ]);
  await waitForFiles(context, inputs, 'replayed');
}

/** Kills all nodes and resumes from a backup of their state: staged files, checkpoints and pending requests. */
async function restoreBackup({ cluster, waitUntil }: FaultContext) {
  await Promise.all(cluster.nodes.map((node) => node.kill()));
  const { data, database, secret } = cluster.controllers[0].settings;
  const env = createEnvironment({ data, database, secret });
  const backup = join(cluster.data, 'faults.backup');
  const runCommand = (name: string) =>
    promisify(execFile)(process.execPath, [PROGRAM, name, backup, '--replace'], { env });
  await runCommand('backup');
  // A restore is refused while a killed node's lease lasts. The poll's own timeout must not start a second restore.
  let restoring: Promise<unknown> | undefined;
  await waitUntil(
    'the restore',
    () =>
      (restoring ??= runCommand('restore').catch((error: Error) => {
        restoring = undefined;
        if (!error.message.includes('its cluster is running')) throw error;
      })),
  );
  await Promise.all(cluster.nodes.map((node) => node.start()));
}

/** A table whose triggers log every write. */
async function createStockTable({ cluster, postgres }: FaultContext) {
  const tables = 'create table stock (sku int primary key, version int); create table writes (sku int, version int';
  const log = 'insert into writes (sku, version) values (new.sku, new.version);';
  const selectWrites = 'select sku, version from writes order by id';
  if (postgres) {
    const local = await createDatabase(postgres.url);
    await query(
      local,
      `${tables}, id serial);
       create function log() returns trigger language plpgsql as $$ begin ${log} return null; end $$;
       create trigger log after insert or update on stock for each row execute function log()`,
    );
    const url = new URL(new URL(local).pathname, String(cluster.controllers[0].settings.database)).href;
    return { url, readWrites: () => query(local, selectWrites) };
  }
  const path = join(cluster.data, `stock-${++inputCount}.db`);
  const sqlite = new Sqlite(path);
  sqlite.exec(`${tables}, id integer primary key);
    create trigger inserted after insert on stock begin ${log} end;
    create trigger updated after update on stock begin ${log} end`);
  return { url: `sqlite:${path}`, readWrites: async () => sqlite.prepare(selectWrites).all() };
}

/** A worker freezes during ordered upserts, and resumes after its successor has written newer values. */
async function freezeDuringUpserts(context: FaultContext) {
  const { cluster, worker, waitForFaultEnd, waitUntil } = context;
  const { url, readWrites } = await createStockTable(context);
  const responses = [{ type: 'sql', url, table: 'stock', key: ['sku'] }];
  await saveProfile(context, {
    name: 'upserted',
    retry,
    orderBy: 'input.query.sku',
    read: { format: 'json' },
    responses,
  });
  const versions = Array.from({ length: ORDERING_KEY_COUNT * JOB_COUNT }, () => ++inputCount);
  // Disabled, so that a backlog keeps every key busy at the moment of the freeze.
  await retryWhileUnavailable(context, () => cluster.api('POST', '/profiles/upserted/disable'));
  for (const version of versions) {
    const input = JSON.stringify({ sku: version % ORDERING_KEY_COUNT, version });
    await submitJob(context, 'upserted', input, `sku=${version % ORDERING_KEY_COUNT}`);
  }
  await retryWhileUnavailable(context, () => cluster.api('POST', '/profiles/upserted/enable'));
  await waitUntil('the first upserts', async () => (await readWrites()).length >= ORDERING_KEY_COUNT);
  worker.signal('SIGSTOP');
  await waitForFaultEnd();
  // A worker that is frozen during a write to the cluster's SQLite file blocks all other nodes.
  const hasAll = async () => (await readWrites()).length >= versions.length;
  for (const deadline = Date.now() + 8000; Date.now() < deadline && !(await hasAll());) await sleep(100);
  worker.signal('SIGCONT');
  await waitUntil('all upserts', hasAll);
  context.finalChecks.push(async () => {
    const latest = new Map<number, number>();
    for (const { sku, version } of await readWrites()) {
      if (version <= latest.get(sku)!) throw new Error(`version ${version} was upserted after ${latest.get(sku)}`);
      latest.set(sku, version);
    }
  });
}

export const OPERATOR_FAULT_KINDS: Record<string, FaultKind> = {
  'edit a profile whose jobs wait': { inject: editProfile },
  'retry and replay at once': { inject: replayFailures },
  'restore a backup': { inject: restoreBackup },
  'freeze a worker during upserts': { inject: freezeDuringUpserts },
};
