import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import type { TaskSummary, TaskView } from '@yardmaster/api';
import { WAIT_STATUSES, type WaitStatus } from '@yardmaster/protocol';
import { Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { explainFileError } from '../file-error.ts';
import { addApiCommand, addPagingOptions, type CommandContext, type PagingOptions } from '../remote/api-command.ts';
import { formatTime, type Columns } from '../remote/text.ts';

const TASK_COLUMNS: Columns<TaskSummary> = {
  id: (task) => task.id,
  title: (task) => task.title,
  status: (task) => (task.overdue ? 'overdue' : task.status),
  for: (task) => task.assignee ?? `any ${task.role}`,
  profile: (task) => task.profile,
  created: (task) => formatTime(task.createdAt),
  due: (task) => formatTime(task.dueAt),
};

/** Returns unparsed JSON, so that no number is rounded. `argument` is the JSON, `@FILE`, or `-` for standard input. */
export async function readJsonArgument(argument = '{}'): Promise<string> {
  if (argument === '-') return text(process.stdin);
  const file = argument.slice(1);
  return argument.startsWith('@') ? readFile(file, 'utf8').catch(explainFileError(file)) : argument;
}

export function addWaitFilterOptions(command: Command): Command {
  return addPagingOptions(command)
    .addOption(new Option('--status <status>', 'in this state').choices(WAIT_STATUSES).default('open'))
    .option('--profile <name>', 'that this profile made')
    .option('--root <id>', 'of this chain');
}

function showTask({ print }: CommandContext, task: TaskView): void {
  print.printOutput(task, () => {
    print.printFields({
      ...Object.fromEntries(
        Object.entries(TASK_COLUMNS).map(([name, cell]) => [name[0]!.toUpperCase() + name.slice(1), cell(task)]),
      ),
      Escalated: formatTime(task.escalatedAt),
      Ended: task.endedAt && `${formatTime(task.endedAt)}, by ${task.endedBy}`,
      Next: task.next,
    });
    if (task.description) print.printText(`\n${task.description}`);
    print.printText(`\nData: ${JSON.stringify(task.input, null, 2)}`);
    if (task.status === 'completed') return print.printText(`\nResult: ${JSON.stringify(task.result, null, 2)}`);
    if (!task.form) return;
    print.printText('');
    print.printTable(Object.entries(task.form), {
      field: ([name]) => name,
      label: ([, { label }]) => label,
      takes: ([, { type, options }]) => options?.join(' | ') ?? type,
      needed: ([, { optional }]) => (optional ? 'no' : 'yes'),
      min: ([, { min }]) => min,
      max: ([, { max }]) => max,
    });
  });
}

export function addTasks(program: Command): void {
  const tasks = program
    .command('tasks')
    .description('list, complete and assign the tasks that wait for a person')
    .addHelpText(
      'afterAll',
      formatExamples(
        'tasks --overdue',
        'tasks show 1042.1',
        `tasks complete 1042.1 '{"approved":true}'`,
        'tasks assign 1042.1 night-shift',
        'tasks cancel 1042.1',
      ),
    );

  type ListOptions = PagingOptions & {
    status: WaitStatus;
    profile?: string;
    root?: string;
    assignee?: string;
    overdue?: true;
  };
  const list = addApiCommand(tasks, 'list', 'list tasks', async ({ api, print }, options: ListOptions) => {
    const { status, profile, root, assignee, overdue, cursor, limit } = options;
    const query = { status, profile, root, assignee, overdue: overdue && ('true' as const), cursor };
    print.printList(await api.list('GET /tasks', { query, maxCount: limit }), 'No task matches.', TASK_COLUMNS);
  });
  addWaitFilterOptions(list)
    .option('--assignee <user>', 'of this user')
    .option('--overdue', 'whose due time has passed');

  addApiCommand(tasks, 'show <id>', 'show a task with its data and its form', async (context, id: string) =>
    showTask(context, await context.api.call('GET /tasks/:id', { params: { id } })),
  );
  addApiCommand(
    tasks,
    'complete <id> [result]',
    'complete a task with JSON, @FILE, or - for standard input',
    async ({ api, print }, id: string, result: string | undefined) =>
      print.printResult(
        await api.call('POST /tasks/:id/complete', { params: { id }, body: await readJsonArgument(result) }),
        `Completed the task ${id}.`,
      ),
  );
  addApiCommand(
    tasks,
    'assign <id> [user]',
    'give a task to a user, or back to its role',
    async ({ api, print }, id: string, user: string | undefined) =>
      print.printResult(
        await api.call('POST /tasks/:id/assign', { params: { id }, json: { assignee: user ?? null } }),
        `The task ${id} is for ${user ?? 'anyone of its role'}.`,
      ),
  );
  addApiCommand(
    tasks,
    'cancel <id>',
    'cancel a task; its chain does not continue',
    async ({ api, print }, id: string) =>
      print.printResult(await api.call('POST /tasks/:id/cancel', { params: { id } }), `Cancelled the task ${id}.`),
  );
}
