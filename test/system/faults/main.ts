// npm run test:faults -- [--faults 200 | --short | --proof] [--database sqlite] [--kind "kill all"] [--seed N]
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ISOLATED, findMissingIsolationRequirement } from '../../support/virtual-network.ts';
import { findPostgresProgram } from '../../support/postgres.ts';
import { findProgram, createTempDirectory } from '../../support/servers.ts';
import { FAULT_KINDS } from './kinds.ts';
import type { Plan, Result } from './round.ts';

const { values } = parseArgs({
  options: {
    faults: { type: 'string', default: '200' },
    short: { type: 'boolean' },
    proof: { type: 'boolean' },
    database: { type: 'string', multiple: true, default: ['sqlite', 'postgres'] },
    kind: { type: 'string', multiple: true, default: Object.keys(FAULT_KINDS) },
    seed: { type: 'string', default: String(randomInt(2 ** 30)) },
  },
});

const logs = join(tmpdir(), `yardmaster-faults-${values.seed}`);
const missingIsolation = findMissingIsolationRequirement();
const MISSING_REQUIREMENTS = {
  machines: missingIsolation,
  disk: missingIsolation,
  postgres: findProgram(findPostgresProgram('initdb')) ? undefined : 'PostgreSQL',
  bouncer: findProgram('pgbouncer') ? undefined : 'pgbouncer',
};

function isSkipped(what: string, missingRequirement: string | undefined) {
  if (missingRequirement) console.log(`Skipped: ${what} needs ${missingRequirement}.`);
  if (missingRequirement && process.env.CI === 'true') process.exitCode = 1;
  return missingRequirement !== undefined;
}

function selectKinds(database: string, kinds = values.kind) {
  return kinds.filter((kind) => {
    if (!Object.hasOwn(FAULT_KINDS, kind))
      throw new Error(`"${kind}" is none of: ${Object.keys(FAULT_KINDS).join(', ')}`);
    const { requirements = [] } = FAULT_KINDS[kind];
    if (requirements.includes('postgres') && database !== 'postgres') return false;
    return !isSkipped(`"${kind}" on ${database}`, requirements.map((need) => MISSING_REQUIREMENTS[need]).find(Boolean));
  });
}

async function runRound(part: Pick<Plan, 'database' | 'kinds' | 'faults'>, mutation = '') {
  const scratch = createTempDirectory();
  process.on('exit', scratch.remove);
  const plan: Plan = { ...part, seed: Number(values.seed), scratch: scratch.path, isIsolated: !missingIsolation, logs };
  const round = [process.execPath, fileURLToPath(new URL('round.ts', import.meta.url))];
  const [program, ...rest] = [...(missingIsolation ? [] : ISOLATED), ...round, JSON.stringify(plan)];
  const env = { ...process.env, MUTATION: mutation };
  const child = spawn(program, rest, { env, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  let result: Result = { counts: {}, problems: ['the round exited without a result'] };
  child.on('message', (message: Result) => (result = message));
  await once(child, 'close');
  return result;
}

async function runSuite(databases: string[]) {
  const faults = values.short ? undefined : Math.ceil(Number(values.faults) / databases.length);
  const results = await Promise.all(
    databases.map((database) => runRound({ database, faults, kinds: selectKinds(database) })),
  );
  console.table(Object.fromEntries(results.map(({ counts }, index) => [databases[index], counts])));
  const problems = results.flatMap((result, index) =>
    result.problems.map((problem) => `${databases[index]}: ${problem}`),
  );
  if (problems.length === 0) return console.log('No job was lost or duplicated.');
  console.log(`${problems.join('\n')}\nThe nodes' logs are in ${logs}.`);
  process.exitCode = 1;
}

/** Passes only if removing each safeguard makes the suite fail with the expected error. */
async function runProof(database = 'postgres') {
  if (isSkipped('the proof', MISSING_REQUIREMENTS.postgres)) return;
  const proofs = [
    { safeguard: 'epoch', kinds: ['cut the leader off'], sign: /^guarantee 4/ },
    { safeguard: 'staging', kinds: ['kill a worker', 'kill all'], sign: /delivered twice/ },
  ];
  for (const { safeguard, kinds, sign } of proofs) {
    if (selectKinds(database, kinds).length < kinds.length) continue;
    const { problems } = await runRound({ database, kinds, faults: 60 }, safeguard);
    const caught = problems.find((problem) => sign.test(problem));
    console.log(`Without the safeguard "${safeguard}": ${caught ?? `NOT CAUGHT. ${problems.join('; ')}`}`);
    if (!caught) process.exitCode = 1;
  }
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
console.log(`Seed ${values.seed}`);
const databases = values.database.filter(
  (name) => name === 'sqlite' || !isSkipped(name, MISSING_REQUIREMENTS.postgres),
);
await (values.proof ? runProof() : runSuite(databases));
