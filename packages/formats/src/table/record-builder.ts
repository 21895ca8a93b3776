import type { Cell, ReadCell } from './cells.ts';
import type { Field } from './layout.ts';

export type BuildRecord = (cells: readonly Cell[], readers: readonly (ReadCell | undefined)[]) => unknown;

const builders = new Map<string, BuildRecord>();

/**
 * Compiles an object literal, so that all records share one hidden class and cost one allocation.
 * Names enter the source only as JSON strings.
 */
export function compileRecordBuilder(
  fields: readonly Field[],
  readers: readonly (ReadCell | undefined)[] = [],
): BuildRecord {
  const source = fields
    .map(({ key, column, type }) => {
      const name = key === '__proto__' ? '["__proto__"]' : JSON.stringify(key);
      return `${name}:${type || readers[column] ? `readers[${column}](cells[${column}])` : `cells[${column}]`}`;
    })
    .join();
  let builder = builders.get(source);
  if (!builder) {
    // oxlint-disable-next-line typescript/no-implied-eval
    builder = new Function('cells', 'readers', `return {${source}}`) as BuildRecord;
    if (builders.size >= 500) builders.clear();
    if (source.length <= 20_000) builders.set(source, builder);
  }
  return builder;
}
