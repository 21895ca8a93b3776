import type { Json } from '@yardmaster/protocol';
import type { AgentContext } from './connector.ts';
import type { Schedule } from './schedule.ts';

/**
 * Loads the cursor of an agent that saves `{ tick }` with its jobs. Saves the start time of a new schedule, so that a
 * failed first tick is still due when the agent restarts.
 */
export async function loadTickCursor(
  options: Schedule,
  context: AgentContext,
): Promise<{ tick?: number; [key: string]: Json | undefined }> {
  const saved = (await context.loadCursor()) as { tick?: number } | undefined;
  if (typeof saved?.tick === 'number') return saved;
  if (options.schedule === undefined) return {};
  const start = { tick: context.now() };
  await context.saveCursor(start);
  return start;
}
