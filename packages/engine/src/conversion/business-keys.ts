import { DataError, isPlainObject, formatScalar, type ReadContext } from '@yardmaster/formats';
import { compileExpression, ProfileError, type Expression, type Values } from '@yardmaster/profile';
import type { BusinessKey } from '@yardmaster/protocol';
import { BUSINESS_KEY_NAMES } from '../definitions/operations-schema.ts';
import type { CompiledProfile, Library } from './conversion.ts';
import { createInputScope } from './scope.ts';

const MAX_VALUES = 1000;
const MAX_VALUE_LENGTH = 200;
/** A key is no longer evaluated after this many errors, since an error costs far more than a record. */
const MAX_ERRORS = 1000;

/** Collects the values of one key in one job. An evaluation error sets `warning`, and never fails the job. */
class KeyCollector {
  readonly values = new Set<string>();
  warning: string | undefined;
  #errorCount = 0;
  #isFull = false;
  readonly name: string;
  readonly #expression: Expression;

  constructor(name: string, expression: Expression) {
    this.name = name;
    this.#expression = expression;
  }

  collect(scope: Values): void {
    if (this.#isFull || this.#errorCount >= MAX_ERRORS) return;
    try {
      const result = this.#expression.evaluate(scope);
      if (Array.isArray(result)) for (const value of result) this.#add(value);
      else this.#add(result);
    } catch (error) {
      if (!(error instanceof DataError || error instanceof ProfileError)) throw error;
      this.#errorCount++;
      this.warning ??= `keys.${this.name}: ${error.message}`;
    }
  }

  #add(value: unknown): void {
    if (value === null) return;
    if (Array.isArray(value) || isPlainObject(value)) {
      throw new DataError('a key must be text or a number, or a list of them; text() gives the text of an element');
    }
    const text = formatScalar(value, this.name).trim();
    if (text === '' || this.values.has(text)) return;
    if (text.length > MAX_VALUE_LENGTH)
      throw new DataError(`a value of more than ${MAX_VALUE_LENGTH} characters is left out`);
    this.#isFull = this.values.size === MAX_VALUES;
    if (this.#isFull) this.warning = `keys.${this.name}: only its first ${MAX_VALUES} values find this job`;
    // Copy it, since a substring can retain its entire parent string in memory.
    else this.values.add(structuredClone(text));
  }
}

/** Collects a profile's business keys during conversion, whether it succeeds or fails. */
export class BusinessKeys {
  readonly #keys: { name: string; expression: Expression }[];

  constructor(sources: Record<string, string>, library: Library) {
    this.#keys = Object.entries(sources).map(([name, source]) => ({
      name,
      expression: compileExpression(source, BUSINESS_KEY_NAMES, library),
    }));
  }

  /** Adds the fields that the keys reference to those that the reader must provide. */
  addKeyFields({ required, optional, exhaustive }: ReadContext['fields']): ReadContext['fields'] {
    const uses = this.#keys.flatMap(({ expression }) => expression.uses.get('record') ?? []);
    const keyFields = uses.flatMap(({ members }) => [...members]).filter((member) => !required.includes(member));
    return {
      required,
      optional: [...new Set([...optional, ...keyFields])],
      exhaustive: exhaustive && !uses.some(({ needsFullValue }) => needsFullValue),
    };
  }

  wrapConvert(convert: CompiledProfile['convert']): CompiledProfile['convert'] {
    return async (job) => {
      const scope = { input: createInputScope(job), record: undefined as unknown };
      const recordCollectors: KeyCollector[] = [];
      const collectors = this.#keys.map(({ name, expression }) => {
        const collector = new KeyCollector(name, expression);
        if (expression.uses.has('record')) recordCollectors.push(collector);
        else collector.collect(scope);
        return collector;
      });
      const onRead = (records: unknown[]): void => {
        for (const collector of recordCollectors) for (scope.record of records) collector.collect(scope);
      };
      const result = await convert({ ...job, onRead });
      const warnings = collectors.flatMap(({ warning }) => warning ?? []);
      if (warnings.length > 0) result.logs = [...(result.logs ?? []), ...warnings];
      job.onKeys?.(collectors.flatMap(({ name, values }) => [...values].map((value): BusinessKey => [name, value])));
      return result;
    };
  }
}
