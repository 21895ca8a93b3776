import { expect, test } from 'vitest';
import { StabilityTracker } from './stability-tracker.ts';

const createFile = (name, size, modifiedAt = 0) => ({ path: name, name, entry: { name, size, modifiedAt } });

function createPoller() {
  const tracker = new StabilityTracker(2000);
  return (now, ...files) => tracker.update(files, now, now).map(({ name }) => name);
}

test('a file is due once it is stable, regardless of its modification time, and the oldest comes first', () => {
  const poll = createPoller();
  const files = [
    createFile('next week', 1, Date.now() + 7 * 86_400_000),
    createFile('last year', 1, Date.now() - 3.2e10),
  ];
  expect([0, 1999, 2000].map((now) => poll(now, ...files))).toEqual([[], [], ['last year', 'next week']]);
});

test('a file that grew, or is empty, waits three times as long', () => {
  const poll = createPoller();
  poll(0, createFile('grew', 1));
  const files = [createFile('empty', 0), createFile('grew', 2)];
  expect([1000, 6999, 7000].map((now) => poll(now, ...files))).toEqual([[], [], ['empty', 'grew']]);
});

test('unchangedMs counts towards stableFor', () => {
  const poll = createPoller();
  const createUnchangedFile = (name, unchangedMs) => ({
    ...createFile(name, 1),
    entry: { ...createFile(name, 1).entry, unchangedMs },
  });
  expect(poll(0, createUnchangedFile('old', 2000), createUnchangedFile('fresh', 1500))).toEqual(['old']);
  expect([499, 500].map((now) => poll(now, createUnchangedFile('fresh', 1500 + now)))).toEqual([[], ['fresh']]);
});

test('the duration of a slow listing does not count towards stableFor', () => {
  const tracker = new StabilityTracker(2000);
  tracker.update([createFile('a', 1)], 0, 5000);
  expect(tracker.update([createFile('a', 1)], 5001, 9000)).toEqual([]);
});

test("another profile's lock is reported once it is orphaned", () => {
  const tracker = new StabilityTracker(2000);
  expect(tracker.checkOrphanedLocks(['in/a'], 0)).toEqual([]);
  expect(tracker.checkOrphanedLocks(['in/a', 'in/b'], 3_600_000)).toEqual([
    expect.stringContaining('in/a was claimed'),
  ]);
});
