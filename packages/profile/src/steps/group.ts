import { DataError, limits, parseJson, type SourceLocation, setField, stringifyJson } from '@yardmaster/formats';
import { z } from 'zod';
import type { EvaluationContext } from '../library.ts';
import { type Combine, type GroupEntry, Grouper } from '../spill/grouper.ts';
import { add } from '../values/arithmetic.ts';
import { truncateText } from '../values/errors.ts';
import { asNumber, type ExactNumber, type Fields, isFields } from '../values/types.ts';
import { compileTree } from './field-tree.ts';
import { type Compiled, NO_LOCALS } from './step-compiler.ts';
import { defineStep, expression, type BufferedRecord, type RecordBuffer, tree } from './step.ts';

const RESERVED_FIELDS = ['key', 'records', 'count', 'first'];

const options = z.strictObject({
  by: tree.describe('The key: an expression, or a list or object of them.'),
  sum: z
    .record(z.string(), expression)
    .optional()
    .describe(
      'Totals by name, as in `{ total: record.price * record.qty }`. The result is then `{ key, count, first }` with ' +
        'the totals, and without `records`, so a group can be of any size.',
    ),
  adjacent: z
    .boolean()
    .optional()
    .describe(
      'A group ends where the key changes, and a key that comes again starts a new one. Only one group is buffered.',
    ),
});

interface Totals {
  /** As JSON. */
  key: string;
  count: number;
  sums: ExactNumber[];
}

interface Plan {
  getKey: Compiled<unknown>;
  /** Undefined if the group keeps its records. */
  sums?: [name: string, valueOf: Compiled<ExactNumber>][];
  adjacent?: boolean;
}

export const group = defineStep({
  schema: z
    .union([expression, z.array(z.unknown()), options])
    .describe(
      'Groups the records that have the same key into `{ key, records }`, in the order of their first records.',
    ),
  fields: 'nested',
  deterministic: true,
  splits: true,
  compile(config, compiler) {
    const { by, sum, adjacent }: z.output<typeof options> = isFields(config) ? config : { by: config };
    const getKey = compileTree(compiler, by, isFields(config) ? ['by'] : []);
    if (compiler.makes.size > 0) compiler.makes.add('key');
    const sums: Plan['sums'] =
      sum &&
      Object.entries(sum).map(([name, source]) => {
        if (RESERVED_FIELDS.includes(name))
          compiler.problem(['sum', name], `the group has a field "${name}" of its own`);
        const code = compiler.code(source, ['sum', name], NO_LOCALS, (generator, node) =>
          generator.emitCheck((value) => asNumber(value, 0), node, generator.emitValue(node)),
        );
        return [name, compiler.program.build(`(fieldPath=${JSON.stringify(name)},${code})`)];
      });
    compiler.reads();
    for (const name of sum ? ['key', 'count', 'first'] : ['key', 'records']) compiler.adds.add(name);
    return { kind: 'hold', start: (context) => new GroupBuffer({ getKey, sums, adjacent }, context) };
  },
});

class GroupBuffer implements RecordBuffer {
  private readonly combine: Combine<Totals>;
  private readonly grouper: Grouper<Totals>;
  private current: GroupEntry<Totals> | undefined;
  private readonly plan: Plan;
  private readonly context: EvaluationContext;

  constructor(plan: Plan, context: EvaluationContext) {
    this.plan = plan;
    this.context = context;
    this.combine = plan.sums ? addTotals : appendRecords;
    this.grouper = new Grouper(this.combine, ({ key }) => key.length);
  }

  add(record: unknown, location: SourceLocation): BufferedRecord | undefined {
    const { plan, context, current } = this;
    const key = plan.getKey(record, context);
    const sums = plan.sums?.map(([, getValue]) => getValue(record, context)) ?? [];
    const entry = this.grouper.createEntry(
      key,
      location,
      { key: stringifyJson(key), count: 1, sums },
      stringifyJson(record),
    );
    if (!plan.adjacent) this.grouper.add(entry);
    else if (current?.head.identity === entry.head.identity) this.combine(current, entry);
    else {
      this.current = entry;
      return current && this.toBufferedRecord(current);
    }
    return undefined;
  }

  *finish(): Iterable<BufferedRecord> {
    for (const entry of this.current ? [this.current] : this.grouper.finish()) yield this.toBufferedRecord(entry);
  }

  close(): void {
    this.grouper.close();
  }

  private toBufferedRecord({ head: { state, location }, json }: GroupEntry<Totals>): BufferedRecord {
    const key = parseJson(state.key);
    const { sums } = this.plan;
    const record: Fields = sums
      ? { key, count: state.count, first: parseJson(json) }
      : { key, records: parseJson(`[${json}]`) };
    sums?.forEach(([name], index) => setField(record, name, state.sums[index]));
    return { record, place: location, size: json.length };
  }
}

const appendRecords: Combine<Totals> = (accumulated, later) => {
  accumulated.json += `,${later.json}`;
  if (accumulated.json.length <= limits.recordSize) return;
  throw new DataError(
    `the group ${truncateText(accumulated.head.state.key)} is larger than the limit of ${limits.recordSize / 2 ** 20} MiB for one ` +
      'record; group by a finer key, or use sum, which keeps totals only',
  );
};

const addTotals: Combine<Totals> = ({ head: { state } }, { head: { state: later } }) => {
  state.count += later.count;
  for (const [index, value] of later.sums.entries()) state.sums[index] = add(state.sums[index], value);
};
