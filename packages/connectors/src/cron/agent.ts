import { z } from 'zod';
import type { Agent } from '../connector.ts';
import { missedOption, scheduleOptions, generateTicks } from '../schedule.ts';

const options = z
  .strictObject({
    ...scheduleOptions,
    missed: missedOption,
    body: z.string().min(1).optional().describe('The input of each job. By default it is `{"scheduledAt":"..."}`.'),
  })
  .refine(({ schedule, every }) => (schedule === undefined) !== (every === undefined), {
    error: 'set either "schedule" or "every"',
  });

/** `timetable` is the stored name of the schedule key: the schedule and its time zone. */
const cursorSchema = z.object({ timetable: z.string(), tick: z.number() });

export const cronAgent: Agent<typeof options> = {
  type: 'cron',
  description: 'Makes one job for each tick of a schedule.',
  options,
  async run(options, context) {
    const scheduleKey = `${options.schedule ?? options.every} ${options.timezone}`;
    let cursor = cursorSchema.safeParse(await context.loadCursor()).data;
    // A new or changed schedule has missed nothing yet, and an outage before its first tick must be noticed.
    if (cursor?.timetable !== scheduleKey) {
      cursor = { timetable: scheduleKey, tick: context.now() };
      await context.saveCursor(cursor);
    }
    for await (const tick of generateTicks(options, context, cursor.tick)) {
      const scheduledAt = new Date(tick).toISOString();
      const name = `${context.profile}-${scheduledAt.replace(/[-:]|\.000/g, '')}`;
      await context.submit({
        body: Buffer.from(options.body ?? JSON.stringify({ scheduledAt })),
        info: { name: `${name}.${options.body === undefined ? 'json' : 'txt'}`, scheduledAt },
        key: `cron:${scheduledAt}`,
        cursor: { timetable: scheduleKey, tick },
      });
    }
  },
};
