import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sqlConnection, withDatabase } from '../../../../packages/connectors/src/sql/database.ts';
import { createTempDirectory } from '../../../support/servers.ts';
import type { SqlFixture } from './sql-fixture.ts';

export function defineTlsCases(fixture: SqlFixture) {
  const statusQuery =
    fixture.dialect === 'postgres'
      ? 'select version from pg_stat_ssl where pid = pg_backend_pid()'
      : `select variable_value from information_schema.session_status where variable_name = 'ssl_version'`;

  /** Resolves with the TLS version as the server reports it, or with '' for plain text. */
  function getTlsVersion(query: string, overrides = {}, host = '127.0.0.1') {
    const { url, password } = fixture.server.options();
    const options = sqlConnection.options.parse({
      url: `${url.replace('127.0.0.1', host)}?${query}`,
      password,
      ...overrides,
    });
    return withDatabase(options, undefined, async (database) => {
      const { rows } = await database.use(undefined, (session) => session.query(statusQuery));
      return rows[0][0] ?? '';
    });
  }

  describe.skipIf(fixture.dialect === 'sqlite')('TLS parameters', () => {
    test.each(['ssl-mode=REQUIRED', 'sslmode=require', 'ssl=true'])(
      '%s verifies, and names the remedy',
      async (query) => {
        await expect(getTlsVersion(query)).rejects.toThrow(/self-signed.*"tls\.ca".*sslrootcert/);
        expect(await getTlsVersion(query, { tls: { ca: fixture.server.ca } })).toMatch(/^TLS/);
      },
    );

    test('sslrootcert names the authority, and the host is checked unless the mode is verify-ca', async () => {
      const directory = createTempDirectory();
      onTestFinished(directory.remove);
      const caFile = join(directory.path, 'ca.pem');
      writeFileSync(caFile, fixture.server.ca!);
      expect(await getTlsVersion(`sslmode=require&sslrootcert=${caFile}`)).toMatch(/^TLS/);
      // This notation of the server's address is not in its certificate.
      const unlistedHost = '[::ffff:127.0.0.1]';
      await expect(getTlsVersion(`sslrootcert=${caFile}`, {}, unlistedHost)).rejects.toThrow('use sslmode=verify-ca');
      expect(await getTlsVersion(`sslmode=verify-ca&sslrootcert=${caFile}`, {}, unlistedHost)).toMatch(/^TLS/);
    });

    test('only an explicit parameter gives plain text or skips verification', async () => {
      expect(await getTlsVersion('sslmode=disable')).toBe('');
      expect(await getTlsVersion('sslmode=no-verify')).toMatch(/^TLS/);
      expect(await getTlsVersion('ssl=0', { tls: { ca: fixture.server.ca } })).toMatch(/^TLS/);
      await expect(getTlsVersion('ssl-modus=required')).rejects.toThrow('"ssl-modus" is not supported');
    });
  });
}
