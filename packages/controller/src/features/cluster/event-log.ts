import { appendFile, mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ErrorState, type Node } from '@yardmaster/node';
import { getErrorMessage } from '@yardmaster/protocol';

/** Event ids commit out of order, so each poll rereads this many. */
const ID_OVERLAP = 50;
const TAIL_BYTES = 64 * 1024;

async function readLastIds(path: string): Promise<number[]> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, 'a+');
  try {
    const position = Math.max(0, (await file.stat()).size - TAIL_BYTES);
    const { buffer } = await file.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
    return [...buffer.toString().matchAll(/^\{"id":(\d+),/gm)].map(([, id]) => Number(id));
  } finally {
    await file.close();
  }
}

/** Copies the events of the whole cluster into a file as JSON lines. After a restart it resumes at the end of the file. */
export function startEventLog(node: Node, path: string, startedAt: number): void {
  const errorState = new ErrorState(node.log, 'the event log can be written again');
  let writtenIds: number[] | undefined;
  let since = 0;
  let copying: Promise<void> | undefined;

  async function appendNewEvents(): Promise<void> {
    if (!writtenIds) since = (writtenIds = await readLastIds(path)).length > 0 ? 0 : startedAt;
    const afterId = Math.max(
      0,
      Math.max(...writtenIds) - ID_OVERLAP,
      writtenIds.length > 0 ? Math.min(...writtenIds) : 0,
    );
    const events = (await node.store.events.listAfter(afterId, since)).filter(({ id }) => !writtenIds!.includes(id));
    if (events.length === 0) return;
    const lines = events.map(({ id, at, node: name, kind, message }) =>
      JSON.stringify({ id, time: new Date(at), node: name, event: kind, message }),
    );
    // Reopened for each write, so that the file can be rotated.
    await appendFile(path, `${lines.join('\n')}\n`);
    writtenIds = [...writtenIds, ...events.map(({ id }) => id)].slice(-ID_OVERLAP * 2);
  }

  node.membership.on('heartbeat', () => {
    copying ??= appendNewEvents()
      .then(
        () => errorState.clear(),
        (error: unknown) => errorState.set(`cannot keep the event log: ${getErrorMessage(error)}`),
      )
      .finally(() => (copying = undefined));
  });
}
