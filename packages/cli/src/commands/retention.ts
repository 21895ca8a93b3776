import type { Retention } from '@yardmaster/api';
import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { pollWhile } from '../progress.ts';
import { addApiCommand, type CommandContext } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 });

/** Formats `ms` in the duration syntax of profiles. */
function formatPeriod(ms: number | null): string {
  if (ms === null) return 'forever';
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0)!;
  return `${ms / size}${unit}`;
}

function showRetention({ print }: CommandContext, retention: Retention): void {
  const { defaults, profiles, cleaning, cleanedAt, problem, databaseBytes } = retention;
  print.printOutput(retention, () => {
    print.printFields({
      Default: `jobs ${formatPeriod(defaults.jobs)}, payloads ${formatPeriod(defaults.payloads)}`,
      'Audit log': formatPeriod(defaults.audit),
      Database: `${(databaseBytes / 1e6).toFixed(1)} MB`,
      'Clean-up': cleaning ? 'running' : cleanedAt && `ended ${formatTime(cleanedAt)}`,
      Problem: problem,
    });
    if (profiles.length === 0) return;
    print.printText('');
    print.printTable(profiles, {
      profile: ({ name }) => name,
      jobs: ({ jobs }) => formatPeriod(jobs),
      payloads: ({ payloads }) => formatPeriod(payloads),
      stored: ({ stored }) => stored,
      unresolved: ({ unresolved }) => unresolved,
      removed: ({ removed }) => removed,
    });
  });
}

async function runCleanup(context: CommandContext, { wait }: { wait?: boolean }): Promise<void> {
  const retention = await pollWhile(
    await context.api.call('POST /retention/clean'),
    () => context.api.call('GET /retention'),
    ({ cleaning, problem, profiles }) =>
      wait === true &&
      cleaning &&
      problem === null &&
      `Cleaning up; jobs stored: ${profiles.reduce((sum, { stored }) => sum + stored, 0)}`,
  );
  showRetention(context, retention);
  if (retention.problem !== null) process.exitCode = 1;
}

export function addRetention(program: Command): void {
  const retention = program
    .command('retention')
    .description('see how long jobs are kept, and clean up')
    .addHelpText('afterAll', formatExamples('retention', 'retention clean --wait'));
  addApiCommand(retention, 'list', "list how long each profile's jobs are kept", async (context) =>
    showRetention(context, await context.api.call('GET /retention')),
  );
  addApiCommand(retention, 'clean', 'remove expired data now', runCleanup).option('--wait', 'wait until that is done');
}
