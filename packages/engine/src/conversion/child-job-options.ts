import { DataError, redactText } from '@yardmaster/formats';
import {
  compileExpression,
  compileTemplate,
  type Expression,
  type Template,
  type UsageMap,
  type Values,
} from '@yardmaster/profile';
import type { ProfileResponseSpec } from '../definitions/connector-options.ts';
import { type Delay, DELAY_HINT, parseDelay } from '../definitions/delay.ts';
import { CONDITION_NAMES } from '../definitions/option-text.ts';
import type { ChildInput, Library } from './conversion.ts';
import { withErrorContext } from './job-error.ts';
import { omitAlternativeVars, type Vars, stringifyVars } from './vars.ts';

/** The `delay` and `vars` that a `profile` response sets on each child job. */
export class ChildJobOptions {
  readonly uses: UsageMap[];
  readonly #delay: Template | undefined;
  readonly #fixedDelay: Delay | undefined;
  readonly #vars: [string, Expression][];
  readonly #name: string;

  constructor({ delay, vars = {} }: ProfileResponseSpec, name: string, library: Library) {
    this.#name = name;
    if (delay?.includes('${')) this.#delay = compileTemplate(delay, CONDITION_NAMES, library);
    else if (delay) this.#fixedDelay = parseDelay(delay);
    this.#vars = Object.entries(vars).map(([key, source]) => [
      key,
      compileExpression(source, CONDITION_NAMES, library),
    ]);
    this.uses = [...this.#vars.map(([, { uses }]) => uses), ...(this.#delay ? [this.#delay.uses] : [])];
  }

  applyTo(child: ChildInput, values: Values): ChildInput {
    const delay = this.#delay
      ? withErrorContext(`${this.#name}.delay`, () => parseDelayOrThrow(this.#delay!.render(values)))
      : this.#fixedDelay;
    if (delay) child.delay = delay;
    if (this.#vars.length === 0) return child;
    const added = this.#vars.map(([key, value]) => [
      key,
      withErrorContext(`${this.#name}.vars.${key}`, () => value.evaluate(values)),
    ]);
    child.info = { ...child.info, vars: stringifyVars({ ...(values.vars as Vars), ...Object.fromEntries(added) }) };
    if (child.info.alternativeVars) {
      child.info.alternativeVars = omitAlternativeVars(
        child.info,
        this.#vars.map(([key]) => key),
      );
    }
    return child;
  }
}

function parseDelayOrThrow(text: string): Delay {
  const delay = parseDelay(text);
  if (delay) return delay;
  throw new DataError(`${JSON.stringify(redactText(text, 80))} is no delay; ${DELAY_HINT}`);
}
