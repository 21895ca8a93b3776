// Times each format's reader and writer beside npm libraries, and prints a Markdown table.
// Usage: node test/bench/formats.mjs [--quick] [--sizes 1,100] [--only csv,json]
import { execFileSync } from 'node:child_process';
import { closeSync, createReadStream, mkdtempSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { formats } from '@yardmaster/formats';
import { createBatches, cases, read, write } from './format-cases.mjs';
import { median } from './peers/measure.js';

const { values: flags } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    sizes: { type: 'string', default: '1,100' },
    only: { type: 'string' },
    measure: { type: 'string' },
  },
});

const OURS = 'Yardmaster';
const loadPeers = async () => (await import('./format-peers/peers.mjs')).peers;

/** Runs in a separate process, so that peak memory and compiled code belong to one contender. */
async function measure({ name, direction, contender, file, count, bytes }) {
  const ours = { read: (chunks) => read(name, chunks), write: (batches, sink) => write(name, batches, sink) };
  const run = contender === OURS ? ours[direction] : await (await loadPeers())[name][direction][contender]();
  const batches = direction === 'write' ? createBatches(name, count) : [];
  const runs = [];
  for (let iteration = 0; iteration < (bytes < 5e6 ? 9 : 3); iteration++) {
    const [started, cpu] = [performance.now(), process.cpuUsage()];
    let written = 0;
    const records = await (direction === 'read'
      ? run(createReadStream(file))
      : run(batches, (chunk) => (written += chunk.length)));
    const { user, system } = process.cpuUsage(cpu);
    runs.push({ ms: performance.now() - started, cpuMs: (user + system) / 1000 });
    if (direction === 'read' && records !== count) throw new Error(`${contender} read ${records} of ${count} records`);
    if (direction === 'write' && written < bytes / 2)
      throw new Error(`${contender} wrote ${written} of ${bytes} bytes`);
  }
  const [ms, cpuMs] = ['ms', 'cpuMs'].map((key) => median(runs.map((result) => result[key])));
  return { ms, cpuMs, peakMb: process.resourceUsage().maxRSS / 1024 };
}

async function generate(name, megabytes, file) {
  let sampled = 0;
  await write(name, createBatches(name, 2000), (chunk) => (sampled += chunk.length));
  const count = Math.min(Math.round((megabytes * 1e6 * 2000) / sampled), cases[name].maxRecords ?? Infinity);
  const descriptor = openSync(file, 'w');
  await write(name, createBatches(name, count), (chunk) => writeSync(descriptor, chunk));
  closeSync(descriptor);
  return { name, file, count, bytes: statSync(file).size };
}

function printRows(input, direction, contenders) {
  const [ours, ...others] = [OURS, ...contenders].map((contender) => {
    const task = JSON.stringify({ ...input, direction, contender });
    const result = execFileSync(process.execPath, [fileURLToPath(import.meta.url), '--measure', task]);
    return { contender, ...JSON.parse(result) };
  });
  const best = others.sort((a, b) => a.cpuMs - b.cpuMs)[0];
  const formatMetrics = ({ ms, cpuMs, peakMb }) => [ms.toFixed(1), cpuMs.toFixed(1), peakMb.toFixed(0)];
  const peer = best
    ? [best.contender, ...formatMetrics(best), `${(best.cpuMs / ours.cpuMs).toFixed(2)}x`]
    : ['none', '', '', '', ''];
  console.log(
    `| ${[input.name, direction, (input.bytes / 1e6).toFixed(0), ...formatMetrics(ours), ...peer].join(' | ')} |`,
  );
}

async function compare() {
  const cwd = fileURLToPath(new URL('format-peers', import.meta.url));
  execFileSync('npm', ['install', '--ignore-scripts', '--no-package-lock', '--no-audit', '--no-fund'], { cwd });
  const peers = await loadPeers();
  const directory = mkdtempSync(join(tmpdir(), 'yardmaster-formats-'));
  console.log('| format | work | MB | ms | CPU ms | peak MB | fastest peer | ms | CPU ms | peak MB | its CPU / ours |');
  console.log('|---|---|--:|--:|--:|--:|---|--:|--:|--:|--:|');
  try {
    for (const name of flags.only?.split(',') ?? formats.map((format) => format.name)) {
      for (const megabytes of flags.quick ? [1] : flags.sizes.split(',').map(Number)) {
        const input = await generate(name, megabytes, join(directory, 'input'));
        for (const direction of ['read', 'write'])
          printRows(input, direction, Object.keys(peers[name][direction] ?? {}));
      }
    }
  } finally {
    rmSync(directory, { recursive: true });
  }
}

if (flags.measure) console.log(JSON.stringify(await measure(JSON.parse(flags.measure))));
else await compare();
