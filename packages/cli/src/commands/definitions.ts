import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import type { DefinitionSummary, ListItem, VersionView } from '@yardmaster/api';
import { DEFINITION_KINDS, DEFINITION_REGISTRY, type DefinitionKind, type VersionedKind } from '@yardmaster/protocol';
import { InvalidArgumentError, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { explainFileError } from '../file-error.ts';
import { addApiCommand, type CommandContext } from '../remote/api-command.ts';
import { formatTime, type Columns } from '../remote/text.ts';

/** What the command of a kind has beyond the defaults. */
interface CommandExtras<Kind extends DefinitionKind> {
  /** Replaces the columns that follow the name in the list. */
  columns?: Columns<ListItem<`GET /${Kind}s`>>;
  examples?: string[];
  addCommands?(parent: Command): void;
}

const SAVED_COLUMNS: Columns<Omit<DefinitionSummary, 'name'>> = {
  version: (item) => item.version,
  author: (item) => item.author,
  saved: (item) => formatTime(item.savedAt),
};

function parseVersion(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError(`"${text}" is not the number of a version`);
  return Number(text);
}

async function fetchVersion(
  { api }: CommandContext,
  kind: VersionedKind,
  name: string,
  version?: number,
): Promise<VersionView> {
  if (version) return api.call(`GET /${kind}s/:name/versions/:version`, { params: { name, version } });
  const definition = await api.call(`GET /${kind}s/:name`, { params: { name } });
  if (definition.source === null) throw new Error('reading a source takes the role operator or admin');
  return { ...definition, source: definition.source };
}

function addList(parent: Command, kind: DefinitionKind, columns: Columns<DefinitionSummary>): void {
  addApiCommand(parent, 'list', `list the ${kind}s`, async ({ api, print }) =>
    print.printList(await api.list(`GET /${kind}s`), `There are no ${kind}s yet.`, {
      name: (item) => item.name,
      ...columns,
    }),
  );
}

function addDelete(parent: Command, kind: DefinitionKind): void {
  addApiCommand(parent, 'delete <name>', `delete a ${kind}`, async ({ api, print }, name: string) =>
    print.printResult(await api.call(`DELETE /${kind}s/:name`, { params: { name } }), `Deleted the ${kind} ${name}.`),
  );
}

function getVersionedExamples(kind: VersionedKind): string[] {
  const {
    help: { exampleName: name },
    extensions,
  } = DEFINITION_REGISTRY[kind];
  return [
    `show ${name}`,
    `save ${name} ${name}${extensions[0]}`,
    `versions ${name}`,
    `diff ${name} 3`,
    `rollback ${name}`,
    `delete ${name}`,
  ];
}

function isVersioned(kind: DefinitionKind): kind is VersionedKind {
  return !DEFINITION_REGISTRY[kind].isSecret;
}

/** Adds the subcommands shared by all definition kinds that have a readable source. */
function addVersionCommands(parent: Command, kind: VersionedKind): void {
  addApiCommand(
    parent,
    'show <name> [version]',
    `print the source of a ${kind}`,
    async (context, name: string, version: string | undefined) => {
      const definition = await fetchVersion(
        context,
        kind,
        name,
        version === undefined ? undefined : parseVersion(version),
      );
      context.print.printSource(definition, definition.source);
    },
  );
  addApiCommand(
    parent,
    'save <name> <file>',
    `save a file as a ${kind}`,
    async (context, name: string, file: string) => {
      const [{ applyDefinitions }, { readDefinition }] = await Promise.all([
        import('../remote/apply.ts'),
        import('../definitions.ts'),
      ]);
      await applyDefinitions(context, [{ ...(await readDefinition(file)), kind, name }]);
    },
  );
  addApiCommand(parent, 'versions <name>', 'list its versions, newest first', async ({ api, print }, name: string) =>
    print.printList(await api.list(`GET /${kind}s/:name/versions`, { params: { name } }), '', SAVED_COLUMNS),
  );
  addApiCommand(
    parent,
    'diff <name> <version> [other]',
    'compare a version with the current one, or with another',
    async (context, name: string, version: string, other: string | undefined) => {
      const oldVersion = await fetchVersion(context, kind, name, parseVersion(version));
      const newVersion = await fetchVersion(context, kind, name, other === undefined ? undefined : parseVersion(other));
      const { createDiff } = await import('../remote/apply.ts');
      const text = createDiff(
        `${name} version ${oldVersion.version}`,
        oldVersion.source,
        `${name} version ${newVersion.version}`,
        newVersion.source,
      );
      context.print.printSource({ diff: text }, text);
    },
  );
  addApiCommand(
    parent,
    'rollback <name> [version]',
    'save an earlier version as the newest, by default the one before',
    async ({ api, print }, name: string, version: string | undefined, { ifVersion }: { ifVersion?: number }) => {
      const saved = await api.call(`POST /${kind}s/:name/rollback`, {
        params: { name },
        json: { version: version === undefined ? undefined : parseVersion(version) },
        headers: { 'if-match': ifVersion?.toString() },
      });
      print.printResult(saved, `${kind} ${name}: ${saved.result}, version ${saved.version}`);
    },
  ).option('--if-version <number>', 'fail unless this is still the current version', parseVersion);
  addDelete(parent, kind);
}

async function previewProfile(
  { api, print }: CommandContext,
  file: string,
  input: string | undefined,
  job?: string,
): Promise<void> {
  if ((input === undefined) === (job === undefined))
    throw new InvalidArgumentError('give either an input file or --job');
  const source = await readFile(file, 'utf8').catch(explainFileError(file));
  const sample = input
    ? { base64: await readFile(input, 'base64').catch(explainFileError(input)), name: basename(input) }
    : { job: job! };
  const result = await api.call('POST /authoring/preview', { json: { source, sample } });
  print.printOutput(result, () => {
    for (const { line, column, message } of result.problems) print.printNotice(`${file}:${line}:${column}: ${message}`);
    for (const { name, count, records } of result.stages) {
      const first = records.slice(0, 3).map((record) => `\n  ${JSON.stringify(record)}`);
      print.printText(`${name}: ${count} ${count === 1 ? 'record' : 'records'}${first.join('')}`);
    }
    if (result.output) print.printText(`output: ${result.output.size} bytes\n${result.output.text ?? ''}`);
    if (result.error) print.printNotice(result.error.message);
  });
  if (result.error || result.problems.length > 0) process.exitCode = 1;
}

function addProfileCommands(profiles: Command): void {
  for (const [action, state] of [['enable', 'on'] as const, ['disable', 'off'] as const]) {
    addApiCommand(
      profiles,
      `${action} <name>`,
      `switch a profile ${state} for the whole cluster`,
      async ({ api, print }, name: string) =>
        print.printResult(
          await api.call(`POST /profiles/:name/${action}`, { params: { name } }),
          `The profile ${name} is ${action}d.`,
        ),
    );
  }
  addApiCommand(
    profiles,
    'preview <file> [input]',
    "show the records after each step, with the cluster's code tables and modules",
    (context, file: string, input: string | undefined, { job }: { job?: string }) =>
      previewProfile(context, file, input, job),
  ).option('--job <id>', "use a past job's input");
}

function addConnectionCommands(connections: Command): void {
  addApiCommand(
    connections,
    'test <name>',
    'connect from the leader and sign in',
    async ({ api, print }, name: string) => {
      const test = await api.call('POST /connections/:name/test', { params: { name } });
      print.printResult(test, `${name} ${test.ok ? 'works' : 'fails'}: ${test.message}`);
      if (!test.ok) process.exitCode = 1;
    },
  );
}

function addSecretCommands(secrets: Command): void {
  addApiCommand(
    secrets,
    'set <name> [value]',
    'set a secret, best from standard input, which no shell history keeps',
    async ({ api, print }, name: string, value: string | undefined) => {
      const body = value ?? (await (await import('../remote/secret-input.ts')).readSecret(`Value of ${name}`));
      print.printResult(await api.call('PUT /secrets/:name', { params: { name }, body }), `The secret ${name} is set.`);
    },
  );
  addDelete(secrets, 'secret');
}

const EXTRAS: { [Kind in DefinitionKind]?: CommandExtras<Kind> } = {
  profile: {
    columns: {
      version: (profile) => profile.version,
      health: (profile) => profile.health,
      agent: (profile) => profile.agent,
      unfinished: ({ jobs }) => jobs.queued + jobs.running + jobs.waiting,
      succeeded: ({ jobs }) => jobs.succeeded,
      failed: ({ jobs }) => jobs.failed,
      next: (profile) => profile.next.map((link) => link.profile).join(', '),
      problem: (profile) => profile.problem,
    },
    examples: ['disable orders', 'enable orders', 'preview orders.yaml --job 1042'],
    addCommands: addProfileCommands,
  },
  connection: {
    columns: { type: (item) => item.type, ...SAVED_COLUMNS },
    examples: ['test erp'],
    addCommands: addConnectionCommands,
  },
  secret: {
    examples: ['set erp_password', 'set partner_key < id_ed25519', 'delete erp_password'],
    addCommands: addSecretCommands,
  },
};

function addKindCommand(program: Command, kind: DefinitionKind): void {
  const extras = EXTRAS[kind];
  const examples = [...(isVersioned(kind) ? getVersionedExamples(kind) : []), ...(extras?.examples ?? [])];
  const parent = program
    .command(`${kind}s`)
    .description(DEFINITION_REGISTRY[kind].help.description)
    .addHelpText('afterAll', formatExamples(`${kind}s`, ...examples.map((example) => `${kind}s ${example}`)));
  addList(parent, kind, (extras?.columns ?? SAVED_COLUMNS) as Columns<DefinitionSummary>);
  if (isVersioned(kind)) addVersionCommands(parent, kind);
  extras?.addCommands?.(parent);
}

/** Apart from the other kinds, since the help lists it earlier. */
export function addProfiles(program: Command): void {
  addKindCommand(program, 'profile');
}

export function addLibrary(program: Command): void {
  for (const kind of DEFINITION_KINDS) if (kind !== 'profile') addKindCommand(program, kind);
}
