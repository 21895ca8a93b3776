// Mutation testing: removes a safeguard from the source at load time, to prove that a suite detects its absence.
// Preload it with `node --import`, and name the safeguard in MUTATION.
import { registerHooks } from 'node:module';

const SAFEGUARDS = {
  // A leader's writes are fenced by its epoch's row. If these rows are never deleted, no leader is fenced.
  epoch: {
    file: 'store/src/cluster/lease.ts',
    code: "await trx.deleteFrom('writer').where('id', '=', getLeaderWriterId(expected.epoch)).execute();",
    without: '',
  },
  staging: {
    file: 'connectors/src/filesystem/unique-name.ts',
    code: 'await delivery.stage({ ...note, target }, reserved)',
    without: 'true',
  },
};

/** Mutations match source text, so the CLI must load the sources instead of the bundle. */
const resolve = (specifier, context, nextResolve) =>
  nextResolve(
    specifier === './bundle-state.js' ? 'data:text/javascript,export const isBundleCurrent = () => false' : specifier,
    context,
  );

function load(url, context, nextLoad) {
  const loaded = nextLoad(url, context);
  const { file, code, without } = SAFEGUARDS[process.env.MUTATION];
  if (!url.endsWith(file)) return loaded;
  const source = String(loaded.source);
  if (!source.includes(code)) throw new Error(`${file} no longer contains the code to mutate: ${code}`);
  return { ...loaded, source: source.replace(code, without) };
}

if (process.env.MUTATION) registerHooks({ resolve, load });
