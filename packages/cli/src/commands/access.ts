import { ROLES, type Principal } from '@yardmaster/protocol';
import { Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { parseCommaList, addApiCommand, addPagingOptions, type PagingOptions } from '../remote/api-command.ts';
import { formatTime, type Columns } from '../remote/text.ts';

type Permissions = Pick<Principal, 'role'> & Partial<Pick<Principal, 'profiles'>>;

const PERMISSION_COLUMNS: Columns<Principal> = {
  name: (principal) => principal.name,
  role: (principal) => principal.role,
  profiles: (principal) => principal.profiles.join(','),
};

function addPermissionOptions(command: Command, mandatory: boolean): Command {
  return command
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory(mandatory))
    .option('--profiles <names>', 'the profiles that a submitter may send input to, with commas', parseCommaList);
}

async function promptForPassword(name: string): Promise<string> {
  return (await import('../remote/secret-input.ts')).readSecret(`Password for ${name}`);
}

export function addUsers(program: Command): void {
  const users = program
    .command('users')
    .description('manage the users who log in to the Control Center')
    .addHelpText(
      'afterAll',
      formatExamples(
        'users',
        'users add night-shift --role operator',
        'users change night-shift --role viewer',
        'users password night-shift',
        'users delete night-shift',
        'users reset-admin --data data',
      ),
    );
  addApiCommand(users, 'list', 'list the users', async ({ api, print }) =>
    print.printList(await api.list('GET /users'), '', {
      ...PERMISSION_COLUMNS,
      'last login': (user) => formatTime(user.lastLoginAt),
    }),
  );
  const add = addApiCommand(
    users,
    'add <name>',
    'add a user; the password is asked for, or read from standard input',
    async ({ api, print }, name: string, { role, profiles }: Permissions) =>
      print.printResult(
        await api.call('POST /users', { json: { name, role, profiles, password: await promptForPassword(name) } }),
        `Added the user ${name}.`,
      ),
  );
  addPermissionOptions(add, true);
  const change = addApiCommand(
    users,
    'change <name>',
    "change a user's role or profiles",
    async ({ api, print }, name: string, { role, profiles }: Partial<Permissions>) => {
      const user = await api.call('PATCH /users/:name', { params: { name }, json: { role, profiles } });
      print.printResult(user, `${name} has the role ${user.role}.`);
    },
  );
  addPermissionOptions(change, false);
  addApiCommand(
    users,
    'password <name>',
    "set a user's password, and end their sessions",
    async ({ api, print }, name: string) =>
      print.printResult(
        await api.call('PATCH /users/:name', { params: { name }, json: { password: await promptForPassword(name) } }),
        `${name} has a new password.`,
      ),
  );
  addApiCommand(users, 'delete <name>', 'delete a user', async ({ api, print }, name: string) =>
    print.printResult(await api.call('DELETE /users/:name', { params: { name } }), `Deleted the user ${name}.`),
  );
  users
    .command('reset-admin')
    .description('give the user "admin" a new password, directly in the database: no login or running node is needed')
    .option('--data <directory>', 'the data directory (YARDMASTER_DATA)')
    .option('--database <url>', 'the PostgreSQL database (YARDMASTER_DATABASE)')
    .option('--config <file>', 'the settings file that names them')
    .option('--json', 'print JSON, for programs')
    .action(async ({ json, ...flags }: { json?: boolean; data?: string; database?: string; config?: string }) => {
      const password = await (await import('../remote/reset-admin.ts')).resetAdmin(flags);
      console.log(json ? JSON.stringify({ user: 'admin', password }) : `The password of "admin" is now: ${password}`);
    });
}

export function addTokens(program: Command): void {
  const tokens = program
    .command('tokens')
    .description('create and revoke the tokens that programs use')
    .addHelpText(
      'afterAll',
      formatExamples(
        'tokens',
        'tokens create web-shop --role submitter --profiles orders --expires-in 90d',
        'tokens revoke web-shop',
      ),
    );
  addApiCommand(tokens, 'list', 'list the tokens', async ({ api, print }) =>
    print.printList(await api.list('GET /tokens'), 'There are no tokens yet.', {
      ...PERMISSION_COLUMNS,
      author: (token) => token.author,
      expires: (token) => formatTime(token.expiresAt) ?? 'never',
    }),
  );
  const create = addApiCommand(
    tokens,
    'create <name>',
    'create a token and print it; it cannot be shown again',
    async ({ api, print }, name: string, { role, profiles, expiresIn }: Permissions & { expiresIn?: string }) => {
      const created = await api.call('POST /tokens', { json: { name, role, profiles, expiresIn } });
      print.printResult(created, created.token);
    },
  );
  addPermissionOptions(create, true).option('--expires-in <duration>', 'its lifetime, as in 90d');
  addApiCommand(tokens, 'revoke <name>', 'revoke a token on all nodes', async ({ api, print }, name: string) =>
    print.printResult(await api.call('DELETE /tokens/:name', { params: { name } }), `Revoked the token ${name}.`),
  );
}

export function addAudit(program: Command): void {
  type Options = PagingOptions & Partial<Record<'actor' | 'action' | 'subject', string>>;
  const list = addApiCommand(
    program,
    'audit',
    'list changes, logins and payload views, newest first',
    async ({ api, print }, { actor, action, subject, cursor, limit }: Options) => {
      const query = { actor, action, subject, cursor };
      print.printList(await api.list('GET /audit', { query, maxCount: limit }), 'No entry matches.', {
        time: (entry) => formatTime(entry.at),
        actor: (entry) => entry.actor,
        action: (entry) => entry.action,
        subject: (entry) => entry.subject,
        detail: (entry) => entry.detail,
        address: (entry) => entry.address,
      });
    },
  )
    .option('--actor <name>', 'by this user, or by token:NAME')
    .option('--action <action>', 'such as profile.save, or all of profile')
    .option('--subject <name>', 'about this name or job')
    .addHelpText('after', formatExamples('audit --action payload.view --subject 1042', 'audit --actor admin'));
  addPagingOptions(list);
}
