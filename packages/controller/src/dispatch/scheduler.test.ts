import { expect, test } from 'vitest';
import { Scheduler } from './scheduler.ts';

const DEFAULT_POLICY = { enabled: true, labels: [], needsFiles: false, priority: 0 };

function setUp(policies = {}, workers = { a: {}, b: {} }) {
  const scheduler = new Scheduler(
    3,
    (profile) => ({ ...DEFAULT_POLICY, ...policies[profile] }),
    () => 1024,
  );
  for (const [name, capacity] of Object.entries(workers)) {
    scheduler.addWorker({ name, labels: [], sharesFiles: true, credits: 64, concurrency: 4, ...capacity }, 'active');
  }
  let position = 0;
  return {
    scheduler,
    offer: (profile, count, overrides = {}) => {
      for (let index = 0; index < count; index++)
        scheduler.offer({ position: ++position, profile, workerCrashCount: 0, prefer: undefined, ...overrides });
    },
    /** The positions that each worker is given. */
    dispatch: (now = 0) =>
      Object.fromEntries(
        scheduler.dispatch(now).batches.map(({ worker, jobs }) => [worker, jobs.map((job) => job.position)]),
      ),
  };
}

test('slow jobs go in order to the least loaded worker, up to its concurrency', () => {
  const { scheduler, offer, dispatch } = setUp();
  offer('p', 20);
  expect(dispatch()).toEqual({ a: [1, 3, 5, 7], b: [2, 4, 6, 8] });
  scheduler.release(4, 1000);
  expect(dispatch()).toEqual({ b: [9] });
});

test('an executed slow job releases its credits before the commit, up to the credit limit', () => {
  const { scheduler, offer, dispatch } = setUp({}, { a: {} });
  const markExecuted = (...positions) =>
    positions.map((position) => scheduler.markExecuted(scheduler.assignments.get(position)));
  offer('p', 20);
  dispatch();
  expect([markExecuted(1, 2, 3, 4, 4), dispatch()]).toEqual([[true, true, true, true, false], { a: [5, 6, 7, 8] }]);
  expect([markExecuted(5), dispatch()]).toEqual([[false], {}]);
  scheduler.release(1, 1000);
  expect([dispatch(), markExecuted(6), dispatch()]).toEqual([{}, [true], { a: [9] }]);
  scheduler.removeWorker('a');
  expect(scheduler.profileQueues.get('p').running).toBe(0);
});

test("a profile's concurrency limit counts a job until it is committed", () => {
  const { scheduler, offer, dispatch } = setUp({ p: { concurrency: 1 } }, { a: {} });
  offer('p', 2);
  dispatch();
  scheduler.markExecuted(scheduler.assignments.get(1));
  expect(dispatch()).toEqual({});
});

test('jobs with a short measured run time are prefetched up to the credits', () => {
  const { scheduler, offer, dispatch } = setUp({}, { a: {} });
  offer('p', 1);
  dispatch();
  scheduler.release(1, 0);
  offer('p', 500);
  expect(dispatch().a).toHaveLength(64);
});

test('a higher priority goes first, and no profile is starved by those that fill a worker', () => {
  const { offer, dispatch } = setUp({ urgent: { priority: 5 } }, { a: {} });
  offer('bulk', 10);
  offer('more', 10);
  offer('urgent', 2);
  expect(dispatch().a).toEqual([21, 22, 1, 11, 2, 12, 3, 13]);
  offer('late', 2);
  expect(dispatch()).toEqual({ a: [23] });
});

test('a rate limit spaces job starts and sets wakeAt', () => {
  const { scheduler, offer, dispatch } = setUp({ p: { rate: { count: 10, perMs: 1000 } } }, { a: {} });
  offer('p', 3);
  expect([dispatch(0), dispatch(99), scheduler.dispatch(99).wakeAt]).toEqual([{ a: [1] }, {}, 100]);
  expect([dispatch(100), dispatch(60_000)]).toEqual([{ a: [2] }, { a: [3] }]);
});

test.each([
  [{ enabled: false }, 'the profile is disabled'],
  [{ labels: ['edi', 'north'] }, 'no active worker has the labels edi, north'],
  [{ needsFiles: true }, "no active worker shares the leader's files directory"],
])('jobs of a profile with %j wait, and the reason is known', (policy, reason) => {
  const { scheduler, offer, dispatch } = setUp({ p: policy }, { a: { labels: ['edi'], sharesFiles: false } });
  offer('p', 1);
  expect([dispatch(), scheduler.getBlockReason('p')]).toEqual([{}, expect.stringContaining(reason)]);
});

test('a chain waits for its worker while that is away, returns to it while it drains, and moves once it is gone', () => {
  const { scheduler, offer, dispatch } = setUp();
  offer('p', 5, { prefer: 'a' });
  scheduler.workers.get('a').availability = 'away';
  expect(dispatch()).toEqual({});
  scheduler.workers.get('a').availability = 'finishing';
  expect(dispatch()).toEqual({ a: [1, 2, 3, 4] });
  for (const job of scheduler.removeWorker('a')) scheduler.offer(job);
  expect(dispatch()).toEqual({ b: [1, 2, 3, 4] });
});

test('quarantined jobs run on separate workers', () => {
  const { scheduler, offer, dispatch } = setUp();
  offer('p', 3, { workerCrashCount: 2 });
  expect(dispatch()).toEqual({ a: [1], b: [2] });
  scheduler.release(2);
  expect(dispatch()).toEqual({ b: [3] });
});

test('jobs are recalled only after a delay, and only for an idle worker that could run them', () => {
  const { scheduler, offer, dispatch } = setUp({ p: { labels: ['edi'] } }, { a: { labels: ['edi'] }, b: {} });
  offer('p', 4);
  dispatch(0);
  expect(scheduler.planRecalls(1000)).toEqual([]);
  scheduler.workers.get('b').labels = ['edi'];
  expect([scheduler.planRecalls(10), scheduler.planRecalls(1000)]).toEqual([[], [{ worker: 'a', most: 2 }]]);
});

test.each([1, 2, 3, 4, 5])('through random events, each job ends once and every limit holds (seed %i)', (seed) => {
  const getRandomInt = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const capacities = { a: { labels: ['edi'] }, b: {}, c: {} };
  const { scheduler, offer } = setUp(
    { few: { concurrency: 3 }, edi: { labels: ['edi'] }, high: { priority: 1 } },
    capacities,
  );
  const ended = [];
  const violations = [];
  let offered = 0;
  const runDispatch = (now) => {
    for (const { worker, jobs } of scheduler.dispatch(now).batches) {
      if (worker !== 'a' && jobs.some(({ profile }) => profile === 'edi')) violations.push(`edi on ${worker}`);
    }
    if ([...scheduler.assignments.values()].filter(({ job }) => job.profile === 'few').length > 3)
      violations.push('too many');
  };
  for (let now = 0; now < 3000; now++) {
    const event = getRandomInt(20);
    const worker = 'abc'[getRandomInt(3)];
    if (event < 8) {
      const count = 1 + getRandomInt(4);
      offer(['few', 'edi', 'high', 'plain'][getRandomInt(4)], count, { prefer: getRandomInt(3) ? undefined : worker });
      offered += count;
    } else if (event < 18) {
      for (const { job } of scheduler.getAssignments(worker).slice(getRandomInt(2)))
        ended.push(scheduler.release(job.position, getRandomInt(3)).position);
    } else if (event === 18) {
      for (const job of scheduler.removeWorker(worker))
        scheduler.offer({ ...job, workerCrashCount: job.workerCrashCount + 1 });
    } else {
      for (const [name, capacity] of Object.entries(capacities))
        scheduler.addWorker({ name, labels: [], credits: 64, concurrency: 4, ...capacity }, 'active');
    }
    runDispatch(now);
  }
  scheduler.addWorker({ name: 'a', labels: ['edi'], credits: 64, concurrency: 4 }, 'active');
  for (runDispatch(3000); scheduler.assignments.size > 0; runDispatch(3000)) {
    for (const position of scheduler.assignments.keys()) ended.push(scheduler.release(position, 1).position);
  }
  expect(violations).toEqual([]);
  expect(ended.sort((a, b) => a - b)).toEqual(Array.from({ length: offered }, (_, index) => index + 1));
  expect(
    [
      scheduler.readyBytes,
      ...[...scheduler.workers.values()].flatMap(({ load, quarantinedCount }) => [load, quarantinedCount]),
    ].filter(Boolean),
  ).toEqual([]);
});
