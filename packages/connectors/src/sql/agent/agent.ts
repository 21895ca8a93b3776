import type { Agent, AgentContext } from '../../connector.ts';
import { loadTickCursor } from '../../tick-cursor.ts';
import { generateTicks } from '../../schedule.ts';
import { type Database, sqlConnection, withDatabase } from '../database.ts';
import type { QueryResult } from '../driver.ts';
import { serializeRows } from '../values.ts';
import { CursorReader } from './cursor-reader.ts';
import { MarkingReader } from './marking-reader.ts';
import { agentOptions, type AgentOptions, getInputInfo } from './options.ts';

export const sqlAgent: Agent<typeof agentOptions> = {
  type: 'sql',
  description: 'Reads rows from a database. The input of each job is a JSON list of rows.',
  options: agentOptions,
  connection: sqlConnection,
  async run(options, context) {
    try {
      await withDatabase(
        options,
        context.filesRoot,
        (database) => (options.query ? runQuery : pollTable)(database, options, context),
        options.mark || options.delete ? 'write' : 'read',
      );
    } catch (error) {
      if (!context.signal.aborted) throw error;
    }
  },
};

async function pollTable(database: Database, options: AgentOptions, context: AgentContext): Promise<void> {
  const reader = await (options.cursor ? CursorReader : MarkingReader).open(database, options, context);
  for await (const _ of generateTicks({ ...options, every: options.every ?? 5000 }, context)) await reader.poll();
}

async function runQuery(database: Database, options: AgentOptions, context: AgentContext): Promise<void> {
  for await (const tick of generateTicks(options, context, (await loadTickCursor(options, context)).tick)) {
    const scheduledAt = new Date(tick).toISOString();
    await database.use(context.signal, (session) =>
      context.submit({
        body: streamJsonArray(session.stream(options.query!)),
        info: { ...getInputInfo(options), scheduledAt },
        cursor: { tick },
      }),
    );
    context.problem(null);
  }
}

async function* streamJsonArray(batches: AsyncIterable<QueryResult>): AsyncGenerator<Uint8Array> {
  let separator = '[';
  for await (const batch of batches) {
    const list = serializeRows(batch);
    list.write(separator);
    separator = ',';
    yield list.subarray(0, -1);
  }
  yield Buffer.from(separator === '[' ? '[]' : ']');
}
