// Usage: npm run bench -- [PART...] [--quick] [--alone] [--runs N]. BENCH_ONLY, a pattern, picks contenders and rows.
// Tables go to standard output, progress to standard error.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { benchmarkCsv, benchmarkMemory } from './csv.ts';
import { benchmarkFairness } from './fairness.ts';
import { benchmarkFiles } from './files.ts';
import { benchmarkGrowth } from './growth.ts';
import { benchmarkMatrix } from './matrix.ts';
import { benchmarkSimulatedWorkers, benchmarkNetworkDelay, benchmarkWorkers } from './scale-out.ts';
import { benchmarkHttp } from './http.ts';
import { benchmarkChain, benchmarkThroughput, benchmarkLatency } from './jobs.ts';
import { benchmarkRecovery } from './recovery.ts';
import { benchmarkStartup } from './start.ts';

const PARTS = {
  jobs: benchmarkThroughput,
  lone: benchmarkLatency,
  fairness: benchmarkFairness,
  http: benchmarkHttp,
  chain: benchmarkChain,
  csv: benchmarkCsv,
  files: benchmarkFiles,
  start: benchmarkStartup,
  memory: benchmarkMemory,
  recovery: benchmarkRecovery,
  growth: benchmarkGrowth,
  workers: benchmarkWorkers,
  crowd: benchmarkSimulatedWorkers,
  delay: benchmarkNetworkDelay,
  matrix: benchmarkMatrix,
};

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' }, alone: { type: 'boolean', default: false }, runs: { type: 'string' } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !(name in PARTS));
if (unknown) throw new Error(`there is no part "${unknown}"; there are ${Object.keys(PARTS).join(', ')}`);

// Exiting is what ends the servers and nodes that were started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const plan = {
  runs: Number(values.runs ?? (values.quick ? 1 : 3)),
  scale: values.quick ? 0.1 : 1,
  alone: values.alone,
};
console.log(
  `${availableParallelism()} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}. Medians of ${plan.runs}.`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  console.error(`${name}:`);
  await PARTS[name](plan);
}
process.exit();
