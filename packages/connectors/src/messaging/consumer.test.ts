import { setImmediate } from 'node:timers/promises';
import { INLINE_PAYLOAD_BYTES, RequestError } from '@yardmaster/protocol';
import { expect, test } from 'vitest';
import type { AgentContext } from '../connector.ts';
import { MessageConsumer } from './consumer.ts';

/** `getError` gives the error with which the submit of a message fails. */
function createConsumer(getError: (name: string) => Error | undefined) {
  const [stored, acknowledged, problems]: (string | null)[][] = [[], [], []];
  const stop = new AbortController();
  const context: Partial<AgentContext> = {
    signal: stop.signal,
    problem: (message) => problems.push(message),
    async submit({ info: { name = '' } }) {
      if (name === 'large') await setImmediate();
      const error = getError(name);
      if (error) throw error;
      return { id: String(stored.push(name)), repeated: false };
    },
  };
  const consumer = new MessageConsumer(context as AgentContext);
  const take = (name: string) => {
    const body = new Uint8Array(name === 'large' ? INLINE_PAYLOAD_BYTES + 1 : 1);
    return consumer.consume({ body, info: { name } }, () => acknowledged.push(name));
  };
  return { take, stored, acknowledged, problems, stop, running: consumer.run() };
}

test('a failed submit is repeated, and no later message overtakes it', async () => {
  const errors = [new Error('no space left')];
  const { take, stored, acknowledged, problems } = createConsumer((name) =>
    name === 'large' ? errors.pop() : undefined,
  );
  await Promise.all(['a', 'large', 'b'].map(take));
  expect(stored).toEqual(['a', 'large', 'b']);
  expect(acknowledged).toEqual(stored);
  expect(problems).toEqual([null, expect.stringContaining('no space left'), null]);
});

test('a message that the database rejects is retried, and blocks no other', async () => {
  let isRejected = true;
  const { take, acknowledged, problems } = createConsumer((name) =>
    name === 'large' && isRejected ? new RequestError(422, 'bad row') : undefined,
  );
  const pending = take('large');
  await Promise.all(['a', 'b'].map(take));
  expect(problems.at(-1)).toContain('bad row');
  isRejected = false;
  await pending;
  expect(acknowledged).toEqual(['a', 'b', 'large']);
  expect(problems.at(-1)).toBeNull();
});

test('a stop acknowledges what is stored, also behind a failed message', async () => {
  const { take, acknowledged, stop, running } = createConsumer((name) =>
    name === 'a' ? new Error('failed') : undefined,
  );
  for (const name of ['a', 'b']) void take(name);
  stop.abort();
  await running;
  expect(acknowledged).toEqual(['b']);
});
