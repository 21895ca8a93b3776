// Times the API calls of each page of the Control Center on a long history, idle and under load, and measures what an
// open console costs in throughput. Prints Markdown, and exits with 1 if either is over its limit.
// Usage: node test/bench/console/run.mjs [--jobs 5000000] [--database postgres://...] [--rounds 10] [--seconds 5]
import { fork, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { openStore } from '@yardmaster/store';
import { fillStore } from './fill.mjs';
import { listPages } from './pages.mjs';
import { median } from '../peers/measure.js';

const PAGE_LIMIT_MS = 200;
const COST_LIMIT = 0.05;
const HISTORY_MS = 30 * 86_400_000;
/** The polling interval of a live page. */
const REFRESH_MS = 2000;
const PROGRAM = fileURLToPath(new URL('../../../packages/cli/bin/yardmaster.js', import.meta.url));

const { values: flags } = parseArgs({
  options: {
    jobs: { type: 'string', default: '5000000' },
    database: { type: 'string' },
    rounds: { type: 'string', default: '10' },
    seconds: { type: 'string', default: '5' },
  },
});
const [jobs, rounds, seconds] = [flags.jobs, flags.rounds, flags.seconds].map(Number);
const shape = {
  jobs,
  unfinished: Math.ceil(jobs / 250),
  start: Date.now() - HISTORY_MS,
  stepMs: Math.floor(HISTORY_MS / jobs),
};
const pages = listPages(shape);
const data = mkdtempSync(join(tmpdir(), 'yardmaster-console-'));
const database = flags.database ?? join(data, 'yardmaster.db');
const token = randomBytes(24).toString('hex');
const children = [];

/** Resolves with the node's URL. */
function startNode(role) {
  const settings = {
    DATA: data,
    DATABASE: database,
    SECRET: token,
    ADMIN_TOKEN: token,
    ADMIN_PASSWORD: token,
    HTTP_PORT: 0,
    MESSAGE_PORT: 0,
  };
  const env = Object.fromEntries(Object.entries(settings).map(([name, value]) => [`YARDMASTER_${name}`, value]));
  const node = spawn(process.execPath, [PROGRAM, role], { cwd: data, env, stdio: ['ignore', 'pipe', 'inherit'] });
  children.push(node);
  return new Promise((resolve, reject) => {
    node.on('exit', () => reject(new Error(`the ${role} did not start`)));
    createInterface(node.stdout).on('line', (line) => {
      const url = / serves (http:[^",]+)/.exec(line)?.[1];
      if (url) resolve(url);
    });
  });
}

async function call(url, path, init) {
  const response = await fetch(`${url}/api${path}`, { ...init, headers: { authorization: `Bearer ${token}` } });
  const text = await response.text();
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
}

const openPage = (url, paths) => Promise.all(paths.map((path) => call(url, path)));

async function timePages(url) {
  const times = Object.fromEntries(Object.keys(pages).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, paths] of Object.entries(pages)) {
      const start = performance.now();
      await openPage(url, paths);
      times[name].push(performance.now() - start);
    }
  }
  return times;
}

/** Returns jobs per second, while `paths` are polled. */
async function measureThroughput(url, load, paths) {
  const count = async () => (load.send('count'), (await once(load, 'message'))[0]);
  const [before, start] = [await count(), performance.now()];
  while (performance.now() - start < seconds * 1000) await Promise.all([openPage(url, paths), sleep(REFRESH_MS)]);
  return ((await count()) - before) / ((performance.now() - start) / 1000);
}

try {
  const store = await openStore({ database, data, role: 'controller' });
  await fillStore(store, { ...shape, onProgress: (done) => process.stderr.write(`${done} jobs stored\r`) });
  await store.close();

  const url = await startNode('controller');
  for (const name of ['orders', 'invoices', 'edi-orders', 'price-lists']) {
    await call(url, `/profiles/${name}`, { method: 'PUT', body: 'steps:\n  - map: { id: record.order }' });
  }
  const idle = await timePages(url);

  await Promise.all([startNode('worker'), startNode('worker')]);
  const load = fork(new URL('load.mjs', import.meta.url), { env: { YARDMASTER_URL: url, YARDMASTER_TOKEN: token } });
  children.push(load);
  // Until the backlog is gone, the load's own jobs wait behind it.
  while ((await measureThroughput(url, load, [])) === 0);
  const busy = await timePages(url);
  const [closed, open] = [[], []];
  for (let round = 0; round < rounds; round++) {
    closed.push(await measureThroughput(url, load, []));
    open.push(await measureThroughput(url, load, [...pages.overview, ...pages.jobs]));
  }

  const formatTimes = (times) => `${median(times).toFixed(0)} | ${Math.max(...times).toFixed(0)}`;
  console.log(`${jobs} jobs in ${flags.database ? 'PostgreSQL' : 'SQLite'}, ${rounds} rounds, in milliseconds\n`);
  console.log('| Page | Idle, median | Idle, worst | Under load, median | Under load, worst |\n|---|--:|--:|--:|--:|');
  for (const name of Object.keys(pages))
    console.log(`| ${name} | ${formatTimes(idle[name])} | ${formatTimes(busy[name])} |`);
  const cost = 1 - median(open.map((rate, round) => rate / closed[round]));
  console.log(
    `\n${median(closed).toFixed(0)} jobs/s with no console, ${median(open).toFixed(0)} with the overview and the job list open.`,
    `The median cost of a round is ${(cost * 100).toFixed(1)}%.`,
  );
  const slowest = Math.max(...[idle, busy].flatMap((times) => Object.values(times).flat()));
  if (slowest > PAGE_LIMIT_MS || cost > COST_LIMIT) process.exitCode = 1;
} finally {
  for (const child of children.reverse()) {
    if (child.kill()) await once(child, 'exit');
  }
  rmSync(data, { recursive: true, force: true });
}
