import { appendFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Sqlite from 'better-sqlite3';
import { Cluster } from '../../support/cluster.ts';
import type { Query } from '../../support/database-inspector.ts';
import { BRIDGE_ADDRESS, VirtualNetwork, runCommand } from '../../support/virtual-network.ts';
import { query, startPostgres } from '../../support/postgres.ts';
import { findProgram, findFreePort, createTempDirectory, startServer, unprivileged } from '../../support/servers.ts';

const DISK_SIZE = '2g';
const PRELOADS = `--require ${JSON.stringify(fileURLToPath(new URL('clock.cjs', import.meta.url)))}`;
const MUTATION_PRELOAD = `--import ${new URL('../../support/mutation.mjs', import.meta.url).href}`;

/** A tmpfs for all test data, which can be filled. */
class Disk {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    runCommand(`mount -t tmpfs -o size=${DISK_SIZE},mode=1777 disk ${path}`);
  }

  /** Keeps the disk full even if files are removed. Returns a function that frees the space. */
  fill() {
    const { blocks, bfree, bsize } = statfsSync(this.path);
    runCommand(`mount -o remount,size=${(blocks - bfree) * bsize + 40_000_000} ${this.path}`);
    const fillerFile = join(this.path, 'ballast');
    const fillFreeSpace = () => {
      try {
        for (;;) appendFileSync(fillerFile, Buffer.alloc(1 << 18));
      } catch {
        // The disk is full.
      }
    };
    fillFreeSpace();
    const timer = setInterval(fillFreeSpace, 20);
    return () => {
      clearInterval(timer);
      rmSync(fillerFile);
      runCommand(`mount -o remount,size=${DISK_SIZE} ${this.path}`);
    };
  }
}

async function startBouncer(directory: string, host: string, serverPort: number) {
  const port = await findFreePort();
  const file = join(directory, 'pgbouncer.ini');
  const settings = `listen_addr = ${host}\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction`;
  const retrySetting = 'server_login_retry = 1';
  writeFileSync(
    file,
    `[databases]\n* = host=127.0.0.1 port=${serverPort} user=yard\n[pgbouncer]\n${settings}\n${retrySetting}\n`,
  );
  const start = () => startServer('pgbouncer', [file], { port, ...unprivileged });
  let server = await start();
  return { port, crash: () => server.stop(), start: async () => void (server = await start()) };
}

/**
 * Two controllers and two workers, each on a machine of its own if the process is isolated.
 * With PostgreSQL, one of each kind reaches it through PgBouncer in transaction mode.
 */
export async function startEnvironment(database: string, scratch: string, isIsolated: boolean) {
  const machines = isIsolated ? new VirtualNetwork() : undefined;
  const disk = isIsolated ? new Disk(scratch) : undefined;
  process.env.TMPDIR = scratch;
  const directory = createTempDirectory().path;
  const [host, hosts] = isIsolated ? [BRIDGE_ADDRESS, `127.0.0.1,${BRIDGE_ADDRESS}`] : ['127.0.0.1', '127.0.0.1'];
  const hba_file = join(directory, 'hba.conf');
  writeFileSync(hba_file, 'host all all samenet trust\n');
  const postgres = database === 'postgres' ? await startPostgres({ listen_addresses: hosts, hba_file }) : undefined;
  const bouncer =
    postgres && findProgram('pgbouncer') ? await startBouncer(directory, hosts, postgres.port) : undefined;

  const cluster = new Cluster({});
  const setClock = (name: string, skewMs: number) => writeFileSync(join(directory, name), String(skewMs));
  for (const number of [1, 2]) {
    for (const role of ['controller', 'worker'] as const) {
      const name = `${role}-${number}`;
      const { address, prefix = [] } = machines?.add(name) ?? {};
      const port = (number === 2 && bouncer?.port) || postgres?.port;
      const options = `NODE_OPTIONS=${PRELOADS} ${process.env.MUTATION ? MUTATION_PRELOAD : ''}`;
      setClock(name, 0);
      // On SQLite the first controller regains leadership after each fault, which also tests handovers.
      const priority = postgres ? 0 : 2 - number;
      const settings = {
        priority,
        host: address,
        database: port && `postgres://yard@${host}:${port}/postgres`,
      };
      cluster.createNode(role, settings, [...prefix, 'env', options, `CLOCK_FILE=${join(directory, name)}`]);
    }
  }
  await Promise.all(cluster.nodes.map((node) => node.start()));

  // Opened per query, so that no other connection is open when the nodes recover the file.
  const read: Query = (sql) => {
    if (postgres) return query(postgres.url, sql);
    const sqlite = new Sqlite(join(cluster.data, 'yardmaster.db'), { readonly: true });
    try {
      return sqlite.prepare(sql).all() as never;
    } finally {
      sqlite.close();
    }
  };
  return { cluster, machines, disk, postgres, bouncer, setClock, query: read };
}

export type TestEnvironment = Awaited<ReturnType<typeof startEnvironment>>;
