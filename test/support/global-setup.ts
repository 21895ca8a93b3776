import { findPostgresProgram, startPostgres } from './postgres.ts';
import { findProgram } from './servers.ts';

/** Starts the PostgreSQL server that all test files share. Each file creates its own databases. */
export default async function setup() {
  if (findProgram(findPostgresProgram('initdb'))) {
    const server = await startPostgres({ max_connections: 300 });
    process.env.TEST_POSTGRES = server.url;
    return server.stop;
  }
  const hint =
    'PostgreSQL is not installed: get it with "apt-get install postgresql" or "brew install postgresql", or put its initdb on the PATH';
  if (process.env.CI === 'true') throw new Error(hint);
  return () => console.warn(`\nSkipped: the PostgreSQL half of the store, cluster and API suites. ${hint}.`);
}
