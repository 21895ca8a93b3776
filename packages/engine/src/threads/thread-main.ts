// Entry point of a job thread. It starts the next job when the previous one has completed or awaits I/O.
import { parentPort, workerData } from 'node:worker_threads';
import { isStored, getErrorMessage, getMonotonicMs, packForThread, unpack } from '@yardmaster/protocol';
import { setReportError } from '../delivery/errors.ts';
import { loadPlugins } from '../plugins/load-plugins.ts';
import { AttemptExecutor } from './attempt-executor.ts';
import { SharedTaskTable, StartCondition } from './shared-task-table.ts';
import { ThreadRpc } from './thread-rpc.ts';
import { createHelperFactory } from './helper-threads.ts';
import type { ServiceCalls } from './job-services.ts';
import { ScriptTracker } from './script-tracker.ts';
import type { Attempt, FromThread, ResultBatch, ThreadData, ToThread, WorkBatch } from './thread-messages.ts';
import { FairQueue, type QueuedTask } from './fair-queue.ts';

const MAX_JOBS_PER_SLICE = 256;
const SLICE_MS = 4;
const HEARTBEAT_INTERVAL_MS = 40;

const data = workerData as ThreadData;
const port = parentPort!;
const taskTable = new SharedTaskTable(data.taskTable);
const startCondition = new StartCondition(data.startCondition);
const queue = new FairQueue(data.concurrency);
const scripts = new ScriptTracker(taskTable);
const helpers = createHelperFactory(data.helperSettings);
const context = { ...data, startCondition, rpc: new ThreadRpc<ServiceCalls>(data.rpc, {}), helpers, clockOffset: 0 };
/** By task id, the function that fails a running script after an uncaught error. */
const failureHandlers = new Map<number, (error: unknown) => void>();

let executor: AttemptExecutor;
let results: ResultBatch = [[], []];
let latestTask: QueuedTask | undefined;
let sliceEnd = 0;
let sliceJobsRemaining = 0;
let scheduled = false;
let heartbeatTimer: NodeJS.Timeout | undefined;

function send(message: FromThread): void {
  port.postMessage(message, message instanceof ArrayBuffer ? [message] : []);
}

function sendResults(): void {
  if (results[0].length === 0) return;
  send(packForThread(results));
  results = [[], []];
}

function scheduleSlice(): void {
  if (scheduled) return;
  scheduled = true;
  setImmediate(startSlice);
}

function startSlice(): void {
  scheduled = false;
  taskTable.runningTaskId = 0;
  sendResults();
  sliceEnd = getMonotonicMs() + SLICE_MS;
  sliceJobsRemaining = MAX_JOBS_PER_SLICE;
  startNext();
  if (queue.isIdle) heartbeatTimer = void clearInterval(heartbeatTimer);
  else heartbeatTimer ??= setInterval(sendHeartbeat, HEARTBEAT_INTERVAL_MS);
}

function sendHeartbeat(): void {
  taskTable.runningTaskId = 0;
  taskTable.incrementHeartbeat();
}

function startNext(): void {
  latestTask = undefined;
  while (startCondition.allowsStart(executor.catalog.revision)) {
    const job = queue.dequeue();
    if (!job) break;
    if (taskTable.start(job.taskId)) return startJob(job);
    queue.finish(job);
  }
  sendResults();
}

function startJob(job: QueuedTask): void {
  const { taskId, work } = job;
  const { runsCode, version = 0 } = executor.catalog.profiles.get(work.profile) ?? {};
  // Completed results must not wait for a job that may never end.
  if (runsCode || isStored(work.input)) sendResults();
  latestTask = job;
  taskTable.runningTaskId = taskId;
  taskTable.incrementHeartbeat();
  scheduleSlice();
  if (!runsCode)
    return void scripts.runWithoutScript(taskId, () => executor.run(work)).then((attempt) => finishJob(job, attempt));

  const startedAt = Math.round(getMonotonicMs() + context.clockOffset);
  const end = (attempt: Attempt): void => {
    if (!failureHandlers.delete(taskId)) return;
    scripts.finish();
    finishJob(job, attempt);
  };
  failureHandlers.set(taskId, (error) => {
    const message = `${work.info?.name ?? 'input'}: a script threw outside of its own flow: ${getErrorMessage(error)}`;
    end(setReportError({ status: 'failed', version, startedAt, endedAt: startedAt }, { kind: 'profile', message }));
  });
  void scripts.start(taskId, () => executor.run(work)).then(end);
}

function finishJob(job: QueuedTask, attempt: Attempt): void {
  queue.finish(job);
  results[0].push(job.taskId);
  results[1].push(attempt);
  taskTable.runningTaskId = 0;
  scheduleSlice();
  if (latestTask === job && --sliceJobsRemaining > 0 && getMonotonicMs() < sliceEnd) startNext();
}

// An error that belongs to no running job comes from a callback of a completed script, and is ignored.
const failOwningJob = (error: unknown): void => failureHandlers.get(scripts.taskId ?? 0)?.(error);

function handleMessage(message: ToThread): void {
  if (message instanceof ArrayBuffer) {
    const [taskIds, work, clockOffset] = unpack<WorkBatch>(Buffer.from(message));
    const { profiles } = executor.catalog;
    context.clockOffset = clockOffset;
    work.forEach((item, index) =>
      queue.add({ taskId: taskIds[index]!, work: item }, profiles.get(item.profile)?.policy.priority ?? 0),
    );
  } else if (message !== 'wake') {
    executor = new AttemptExecutor(message.catalog, message.traits, context);
  }
  if (!scheduled) startSlice();
}

void loadPlugins().then(() => {
  process.on('uncaughtException', failOwningJob).on('unhandledRejection', failOwningJob);
  port.on('message', handleMessage);
  send('ready');
});
