import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';

// Large enough for helper threads to start and convert part of the input.
const ROWS = 1_200_000;
const createNote = (index: number) =>
  index % 11 === 0 ? `first, "second"\nthird ${index}` : `a plain note about ${index}`;
const createRow = (index: number) =>
  `A${index},${index % 90},${index % 11 === 0 ? `"${createNote(index).replaceAll('"', '""')}"` : createNote(index)}\n`;
const LINES = 1 + ROWS + Math.ceil(ROWS / 11);
const PROFILE = {
  name: 'orders',
  read: { format: 'csv', columns: { qty: 'integer' } },
  steps: [{ filter: 'record.qty > 0' }],
  write: { format: 'jsonl' },
};

function* input(ending = '') {
  yield 'id,qty,note\n';
  for (let from = 0; from < ROWS; from += 10_000)
    yield Array.from({ length: 10_000 }, (_, index) => createRow(from + index)).join('');
  yield ending;
}

describe.each(DATABASES)('a large input on %s', (database) => {
  let cluster, client;
  beforeAll(async () => {
    cluster = await startCluster({ database });
    client = await cluster.createClient();
    await cluster.save(PROFILE);
  });
  afterAll(() => cluster?.destroy());

  const submit = async (profile: string, ending?: string) =>
    (await client.submit(profile, Readable.from(input(ending)), { name: 'orders.csv' })).id;
  async function waitForJob(id: string) {
    await expect.poll(async () => (await cluster.getJob(id)).endedAt, { timeout: 120_000 }).toBeTruthy();
    return cluster.getJob(id);
  }

  test('is stopped at its timeout', async () => {
    const slow = {
      filter: "record.id < 'A9' || !/^(\\D|\\D| )*$/.test(record.id.length > 6 ? `${'a'.repeat(60)}1` : '')",
    };
    await cluster.save({ ...PROFILE, name: 'slow', timeout: '4s', steps: [slow] });
    expect((await waitForJob(await submit('slow'))).error.message).toContain('was stopped at its timeout of 4s');
  });

  test('gives every record in order', async () => {
    const id = await submit('orders');
    const [expected, actual] = [createHash('sha1'), createHash('sha1')];
    for (let index = 0; index < ROWS; index++) {
      if (index % 90 > 0)
        expected.update(`${JSON.stringify({ id: `A${index}`, qty: index % 90, note: createNote(index) })}\n`);
    }
    expect((await waitForJob(id)).status).toBe('succeeded');
    for await (const chunk of (await cluster.fetch(`/api/jobs/${id}/output`)).body) actual.update(chunk);
    expect(actual.digest('hex')).toBe(expected.digest('hex'));
  });

  test('names the line of an error near its end', async () => {
    const { error } = await waitForJob(await submit('orders', `B,many,x\n${createRow(1).repeat(50_000)}`));
    expect(error.message).toBe(`orders.csv line ${LINES + 1}, column "qty": "many" is not an integer`);
  });
});
