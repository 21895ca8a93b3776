import type { Response } from '@yardmaster/connectors';
import { DataError, quoteValue } from '@yardmaster/formats';
import type { Values } from '@yardmaster/profile';
import type { Options } from '../definitions/connector-options.ts';
import type { Converted, JobContext, Library } from './conversion.ts';
import { readRecords } from './record-spool.ts';
import { type CompiledOptions, compileOptions } from './templates.ts';
import { getAlternativeVars, type Vars } from './vars.ts';

const HINT =
  'deliver each record by itself with "each: true" on a profile response, whose "vars" see that record, or set write.multipleRecipients to true';

/**
 * Rejects an output whose destination is computed from one of its records, if another record yields a different one.
 */
export class DestinationCheck {
  readonly #responseName: string;
  readonly #destination: CompiledOptions;
  readonly #usesVars: boolean;
  readonly #usesFirstRecord: boolean;

  constructor(connector: Response, options: Options, responseName: string, library: Library) {
    const names = connector.listDestinationOptions?.(options) ?? [];
    const destination = Object.fromEntries(Object.entries(options).filter(([name]) => names.includes(name)));
    this.#responseName = responseName;
    this.#destination = compileOptions(destination, connector.templates, responseName, library);
    const { uses } = this.#destination;
    this.#usesVars = uses.some((use) => use.has('vars'));
    this.#usesFirstRecord = uses.some((use) => use.get('records')?.members.has('0'));
  }

  /** Whether `assertUnique` can fail for this job. */
  isNeeded({ info }: JobContext, { count = 0 }: Converted): boolean {
    return (this.#usesVars && Boolean(info?.alternativeVars)) || (this.#usesFirstRecord && count > 1);
  }

  async assertUnique(job: JobContext, converted: Converted, values: Values): Promise<void> {
    const actual = this.#destination.render(values);
    if (this.#usesVars) {
      const vars = { ...(values.vars as Vars), ...getAlternativeVars(job.info) };
      this.#assertSame(actual, { ...values, vars }, 'the variables of the last record', 'those of an earlier one');
    }
    if (!this.#usesFirstRecord) return;
    const records = (values.records as unknown[]).slice();
    let recordNumber = 0;
    for await (const batch of readRecords(converted.records!, job.payloads)) {
      for (const record of batch) {
        records[0] = record;
        this.#assertSame(actual, { ...values, records }, 'record 1', `record ${++recordNumber}`);
      }
    }
  }

  #assertSame(actual: Options, otherValues: Values, actualSource: string, otherSource: string): void {
    let other: Options;
    try {
      other = this.#destination.render(otherValues);
    } catch (error) {
      // A record that gives no valid destination, such as a detail row without the field, names no other recipient.
      if (error instanceof DataError) return;
      throw error;
    }
    for (const option in actual) {
      const [actualText, otherText] = [actual, other].map((options) =>
        [options[option] as string | string[]].flat().join(', '),
      );
      if (actualText === otherText) continue;
      throw new DataError(
        `${this.#responseName}.${option} is ${quoteValue(actualText!)} for ${actualSource} and ${quoteValue(otherText!)} for ` +
          `${otherSource}, but all records would go to the former; ${HINT}`,
      );
    }
  }
}
