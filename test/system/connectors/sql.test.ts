import { afterAll, beforeAll, describe } from 'vitest';
import { startMariadb, startSecuredPostgres, startSqlite } from './support/databases.ts';
import { findPostgresProgram } from '../../support/postgres.ts';
import { isProgramMissing } from '../../support/servers.ts';
import { defineAgentCases } from './sql/agent-cases.ts';
import { defineFencingCases } from './sql/fencing-cases.ts';
import { defineLookupCases } from './sql/lookup-cases.ts';
import { defineResponseCases } from './sql/response-cases.ts';
import { defineServerSettingsCases } from './sql/server-settings-cases.ts';
import { SqlFixture } from './sql/sql-fixture.ts';
import { defineTlsCases } from './sql/tls-cases.ts';
import { defineValueCases } from './sql/value-cases.ts';

const databases = [
  {
    dialect: 'postgres',
    start: startSecuredPostgres,
    missing: isProgramMissing('PostgreSQL', findPostgresProgram('initdb')),
  },
  { dialect: 'mariadb', start: startMariadb, missing: isProgramMissing('MariaDB', 'mariadbd') },
  { dialect: 'sqlite', start: startSqlite, missing: false },
] as const;

for (const { dialect, start, missing } of databases) {
  describe.skipIf(missing)(dialect, () => {
    const fixture = new SqlFixture(dialect);
    beforeAll(async () => fixture.open(await start()));
    afterAll(() => fixture.close());
    defineAgentCases(fixture);
    defineResponseCases(fixture);
    defineFencingCases(fixture);
    defineValueCases(fixture);
    defineServerSettingsCases(fixture);
    defineTlsCases(fixture);
    defineLookupCases(fixture);
  });
}
