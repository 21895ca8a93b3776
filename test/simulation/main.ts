// npm run test:simulation -- [--steps 3000000] [--from SEED]    runs one seed after another
// npm run test:simulation -- --seed SEED                        replays one, with a trace
// --takeovers ends each seed after the failure of its leader
import { randomInt } from 'node:crypto';
import { rmSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createTempDirectory } from '../support/servers.ts';
import { installFakeRuntime } from './runtime.ts';
import { resolve } from './fakes.mjs';
import { simulator } from './simulator.ts';

const { values } = parseArgs({
  options: {
    steps: { type: 'string', default: '3000000' },
    from: { type: 'string', default: String(randomInt(2 ** 30)) },
    seed: { type: 'string' },
    takeovers: { type: 'boolean', default: false },
  },
});

registerHooks({ resolve });
const { simulate } = await import('./simulate.ts');
const { readOrCreateFilesMarker } = await import('@yardmaster/node');
const directory = createTempDirectory();
process.on('exit', directory.remove);
await readOrCreateFilesMarker(join(directory.path, 'files'));
simulator.reset(0);
simulator.isTracing = values.seed !== undefined;
installFakeRuntime();
// A bug in the simulation may empty the event loop, which must not exit as a success.
process.exitCode = 1;

const total = { seeds: 0, steps: 0, faults: 0, jobs: 0 };
for (
  let seed = Number(values.seed ?? values.from);
  total.steps < (simulator.isTracing ? 1 : Number(values.steps));
  seed++
) {
  rmSync(join(directory.path, 'local.json'), { force: true });
  const { steps, faults, jobs, failure, digest } = await simulate(seed, directory.path, values.takeovers);
  console.log(`seed ${seed}: ${steps} steps, ${faults} faults, ${jobs} jobs, digest ${digest.slice(0, 12)}`);
  if (failure) {
    console.log(
      `${failure.stack}\nSeed ${seed} failed. Replay it with: npm run test:simulation -- --seed ${seed}${values.takeovers ? ' --takeovers' : ''}`,
    );
    process.exit(1);
  }
  Object.assign(total, { seeds: total.seeds + 1, steps: total.steps + steps });
  Object.assign(total, { faults: total.faults + faults, jobs: total.jobs + jobs });
}
console.log(
  `Every guarantee held: ${total.seeds} seeds, ${total.steps} steps, ${total.faults} faults, ${total.jobs} jobs.`,
);
process.exit(0);
