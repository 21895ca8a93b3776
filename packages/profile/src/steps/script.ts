import { format } from 'node:util';
import { z } from 'zod';
import { DependencyUnavailableError, ProfileError, type StepScope } from '../library.ts';
import { fromScriptValue, toScriptValue } from '../scripts/marshalling.ts';
import { createModulesProxy, requireBuiltin } from '../scripts/modules.ts';
import { compileCode, findHelperNames, parseCode, bindHelper, formatScriptError } from '../scripts/user-code.ts';
import { createScriptStateApi } from '../state/script-api.ts';
import { ExpressionError } from '../values/errors.ts';
import type { Fields } from '../values/types.ts';
import { defineStep, DROP } from './step.ts';

type Script = (record: unknown, vars: unknown) => Promise<unknown>;

/** `record.qty` and `record['unit price']`, unless assigned to; and the names in `{ a, b } = record`. */
const FIELD_READ =
  /\brecord(?:\??\.(\w+)\b|\[['"]([^'"\n]*)['"]\])(?!\s*=[^=])|\{([\w\s,]+)\}\s*=\s*record\b(?![.[?])/g;

export const script = defineStep({
  schema: z
    .string()
    .describe(
      'The body of an async function in plain JavaScript. It returns the record, or `null` to drop it, and sees ' +
        '`record`, `input`, `job`, `vars`, `state`, `log`, `modules`, `require` and the helpers.',
    ),
  fields: 'unknown',
  sideEffects: true,
  setsVars: true,
  compile(source, compiler) {
    compiler.attempt([], () => checkScript(source));
    compiler.reads();
    for (const [, dotted, quoted, pattern] of source.matchAll(FIELD_READ)) {
      for (const name of pattern?.match(/\w+/g) ?? [dotted ?? quoted]) compiler.reads(name);
    }
    const names = findHelperNames(source);
    const parameters = ['input', 'job', 'log', 'console', 'modules', 'require', 'state', ...names];
    const usesVars = /\bvars\b/.test(source);
    const usesState = /\bstate\b/.test(source);
    let bind: ((...values: unknown[]) => unknown) | undefined;
    return {
      kind: 'await',
      start(context) {
        const scope = context.scope!;
        const log = (...parts: unknown[]): void => scope.log(format(...parts));
        // The real console would write into the output of `yardmaster run`.
        const console = { log, info: log, warn: log, error: log, debug: log };
        const scriptGlobals = [
          toScriptValue(scope.input),
          toScriptValue(scope.job),
          log,
          console,
          createModulesProxy(context.library),
          requireBuiltin,
          usesState && scope.state && createScriptStateApi(scope.state),
        ];
        bind ??= compileCode('script', parameters, `return async(record,vars)=>{{${source}\n}}`);
        const run = bind(...scriptGlobals, ...names.map((name) => bindHelper(name, context))) as Script;
        return (record) => runScript(run, record, usesVars ? scope : undefined);
      },
    };
  },
});

function checkScript(source: string): void {
  parseCode(source, {
    sourceType: 'script',
    strict: true,
    allowReturnOutsideFunction: true,
    allowAwaitOutsideFunction: true,
  });
}

/** `scope` is passed only if the script may read or write `vars`. */
async function runScript(run: Script, record: unknown, scope: StepScope | undefined): Promise<unknown> {
  try {
    const vars = scope && toScriptValue(scope.vars ?? {});
    const result = await run(toScriptValue(record), vars);
    if (scope) scope.vars = (fromScriptValue({ vars }) as { vars: Fields }).vars;
    if (result === undefined) throw new Error('the script returned nothing; return the record, or null to drop it');
    return result === null ? DROP : fromScriptValue(result);
  } catch (error) {
    if (
      error instanceof ProfileError ||
      error instanceof ExpressionError ||
      error instanceof DependencyUnavailableError
    )
      throw error;
    throw new ExpressionError(formatScriptError(error));
  }
}
