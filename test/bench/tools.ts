import { execFile, execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../support/servers.ts';
import { median } from './peers/measure.js';

const PREFIX = join(homedir(), '.cache/yardmaster-bench');
export const PEERS = join(import.meta.dirname, 'peers');

/** Returns the path of a peer's program: Node 22, Miller or DuckDB. Installs them from conda-forge on first use. */
export function getPeerProgram(name: 'node' | 'mlr' | 'duckdb') {
  const program = join(PREFIX, 'bin', name);
  if (!existsSync(program)) {
    const packages = ['nodejs=22', 'miller', 'duckdb-cli'];
    execFileSync(
      requireProgram('micromamba', 'see mamba.readthedocs.io'),
      ['create', '-yq', '-p', PREFIX, '-c', 'conda-forge', ...packages],
      { stdio: ['ignore', 2, 2] },
    );
  }
  if (name === 'node' && !existsSync(join(PEERS, 'node_modules'))) {
    const env = { ...process.env, PATH: join(PREFIX, 'bin') + delimiter + process.env.PATH };
    execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: PEERS, env, stdio: ['ignore', 2, 2] });
  }
  return program;
}

export function requireProgram(name: string, hint = `install it, for instance with "apt-get install ${name}"`) {
  const program = findProgram(name);
  if (!program) throw new Error(`this benchmark needs ${name}: ${hint}`);
  return program;
}

export async function runProgram(program: string, args: string[], options = {}) {
  return (await promisify(execFile)(program, args, options)).stdout;
}

export async function measureSeconds(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export interface Plan {
  runs: number;
  /** Below 1, the inputs are smaller. */
  scale: number;
  /** Skips the peers. */
  alone: boolean;
}

type Metrics = Record<string, number>;

/** Interleaves the runs of `contenders`, so that machine noise affects all equally. Returns medians. */
export async function runInterleaved({ runs, alone }: Plan, contenders: Record<string, () => Promise<Metrics>>) {
  const entries = Object.entries(contenders)
    .filter(([name]) => new RegExp(process.env.BENCH_ONLY ?? '').test(name))
    .filter(([name]) => !alone || name.startsWith('Yardmaster'));
  const results = new Map<string, Metrics[]>(entries.map(([name]) => [name, []]));
  for (let run = 1; run <= runs; run++) {
    for (const [name, measure] of entries) {
      results.get(name)!.push(await measure());
      console.error(
        `  ${name}, run ${run}: ${JSON.stringify(results.get(name)!.at(-1), (_, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value))}`,
      );
    }
  }
  return [...results].map(([name, all]) => ({
    name,
    ...Object.fromEntries(Object.keys(all[0]).map((key) => [key, median(all.map((metrics) => metrics[key]))])),
  }));
}

export const formatNumber = (value: number | undefined) =>
  value === undefined || !Number.isFinite(value) ? '' : value.toLocaleString('en', { maximumSignificantDigits: 3 });

export function printTable(title: string, header: string[], rows: string[][]) {
  console.log(`\n### ${title}\n`);
  for (const cells of [header, header.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}

/** Prints the metric `key` of each contender, and our ratio to the best peer. */
export function printComparison(
  title: string,
  results: Record<string, never>[],
  key: string,
  unit: string,
  extraColumns: Record<string, string> = {},
) {
  const isOurs = ({ name }) => name.startsWith('Yardmaster');
  const speed = (result) => (key === 'perSecond' ? result[key] : 1 / result[key]);
  const best = Math.max(...results.filter((result) => !isOurs(result) && !result.isFloor).map(speed));
  const ratio = (result) => (isOurs(result) && best > 0 ? `${(speed(result) / best).toFixed(2)}x` : '');
  const rows = results.map((result) => [
    result.name,
    formatNumber(result[key]),
    ratio(result),
    ...Object.keys(extraColumns).map((name) => formatNumber(result[name])),
  ]);
  printTable(title, ['', unit, 'speed against the best peer', ...Object.values(extraColumns)], rows);
}
