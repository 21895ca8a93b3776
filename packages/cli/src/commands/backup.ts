import type { Command } from 'commander';
import type { BackupOptions } from '../backup/backup.ts';
import type { RestoreOptions } from '../backup/restore.ts';
import { formatExamples } from '../help-examples.ts';

function addDatabaseOptions(command: Command): Command {
  return command
    .option('--data <directory>', 'the data directory (YARDMASTER_DATA)')
    .option('--database <url>', 'a postgres:// URL; by default SQLite in the data directory (YARDMASTER_DATABASE)')
    .option('--config <file>', "the nodes' settings file")
    .option('--json', 'print JSON, for programs');
}

export function addBackup(program: Command): void {
  addDatabaseOptions(program.command('backup'))
    .summary('copy the database and the payloads into a file')
    .description(
      'Copy the database and the payloads, as they are at one moment, into one file. The cluster may keep running. ' +
        'It reads the database itself, so give it the settings of a node. The cluster secret is not in the file.',
    )
    .argument('<file>', 'a new file, or - for standard output')
    .option('--replace', 'overwrite the file, once the new backup is complete')
    .option('--allow-missing', 'leave out payloads that cannot be read, rather than fail')
    .addHelpText('after', formatExamples('backup monday.backup', 'backup - | gpg --encrypt -r ops > monday.backup.gpg'))
    .action(async (file: string, options: BackupOptions) =>
      (await import('../backup/backup.ts')).runBackup(file, program.version()!, options),
    );

  addDatabaseOptions(program.command('restore'))
    .summary('restore a backup into SQLite or PostgreSQL')
    .description(
      'Restore a backup from either database into SQLite or PostgreSQL, atomically. ' +
        "Give it the settings that the nodes will have, with the old cluster's secret in YARDMASTER_SECRET.",
    )
    .argument('<file>', 'what "yardmaster backup" wrote')
    .option('--check', "only verify the file's integrity and the cluster secret")
    .option('--replace', 'overwrite all data of a stopped cluster that is in the database')
    .option('--hold', 'hold the deliveries of restored jobs, which may have been made since, until you release them')
    .option('--no-hold', 'let restored jobs deliver as soon as the nodes start')
    .option('--keep-counters', 'continue with the next EDI control numbers; only if no node has run since the backup')
    .option('--payload-store <location>', 'where payloads that were in a bucket go (YARDMASTER_PAYLOAD_STORE)')
    .option('--without-secrets', 'if the cluster secret is lost: drop the stored secrets, and take a new one')
    .addHelpText(
      'after',
      formatExamples(
        'restore monday.backup --check',
        'restore monday.backup --hold --data /var/lib/yardmaster',
        'restore monday.backup --database postgres://yard@db/yardmaster',
      ),
    )
    .action(async (file: string, options: RestoreOptions) =>
      (await import('../backup/restore.ts')).runRestore(file, options),
    );
}
