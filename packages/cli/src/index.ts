import { Command } from 'commander';
import { readFileSync } from 'node:fs';
import { addAudit, addTokens, addUsers } from './commands/access.ts';
import { addIncidents } from './commands/alerts.ts';
import { addApply } from './commands/apply.ts';
import { addBackup } from './commands/backup.ts';
import { addCheck } from './commands/check.ts';
import { addCluster } from './commands/cluster.ts';
import { addCounters } from './commands/counters.ts';
import { addDuplicates } from './commands/deduplication.ts';
import { addLibrary, addProfiles } from './commands/definitions.ts';
import { addDoctor } from './commands/doctor.ts';
import { addUnresolved } from './commands/input-routing.ts';
import { addIntake } from './commands/intake.ts';
import { addImportConfig } from './commands/import-config.ts';
import { addInit } from './commands/init.ts';
import { addJobs } from './commands/jobs.ts';
import { addController, addWorker } from './commands/node.ts';
import { addNodes, addStatus } from './commands/nodes.ts';
import { addKeys } from './commands/ordering.ts';
import { addRetention } from './commands/retention.ts';
import { addRun } from './commands/run.ts';
import { addSchema } from './commands/schema.ts';
import { addStart } from './commands/start.ts';
import { addState } from './commands/state.ts';
import { addSubmit } from './commands/submit.ts';
import { addTasks } from './commands/tasks.ts';
import { addMessages, addWaits } from './commands/waits.ts';
import { addSwitches } from './commands/blocking.ts';
import { addTest } from './commands/test.ts';
import { formatExamples } from './help-examples.ts';
import { failOnOutputErrors } from './standard-output.ts';

const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

const program = new Command('yardmaster')
  .description('A clustered job broker for data integration.')
  .version(version)
  .showHelpAfterError('Add --help to see how the command is used.')
  .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : 2))
  .addHelpText('after', formatExamples('start', 'doctor', 'init orders.csv', 'apply orders.yaml', 'jobs --help'))
  .addHelpText('after', '\nExit codes: 0 success, 1 the command failed, 2 it was not understood.');

// These modules only declare commands. Each action imports its implementation dynamically, which keeps startup fast.
const commands: ((program: Command) => void)[] = [
  // for authors of profiles
  addInit,
  addCheck,
  addRun,
  addTest,
  addSchema,
  // to run and operate a cluster
  addStart,
  addController,
  addWorker,
  addDoctor,
  addStatus,
  addApply,
  addSubmit,
  addJobs,
  addTasks,
  addKeys,
  addWaits,
  addMessages,
  addUnresolved,
  addDuplicates,
  addIntake,
  addProfiles,
  addSwitches,
  addState,
  addCounters,
  addLibrary,
  addNodes,
  addCluster,
  addIncidents,
  addRetention,
  addBackup,
  addImportConfig,
  addUsers,
  addTokens,
  addAudit,
];
for (const add of commands) add(program);

failOnOutputErrors();

function reportUnsettledCommand(): void {
  console.error('yardmaster: the command is waiting for something that will never come, perhaps in a plugin');
  process.exitCode = 1;
}

process.once('beforeExit', reportUnsettledCommand);
void program
  .parseAsync()
  .catch(async (error: unknown) => {
    const { getErrorMessage } = await import('@yardmaster/protocol');
    console.error(`yardmaster: ${getErrorMessage(error)}`);
    process.exitCode = 1;
  })
  .finally(() => process.off('beforeExit', reportUnsettledCommand));
