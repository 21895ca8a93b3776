import { parseJson, stringifyJson } from '@yardmaster/formats';
import { Grouper } from '../spill/grouper.ts';
import { compileTree } from './field-tree.ts';
import { defineStep, tree } from './step.ts';

export const distinct = defineStep({
  schema: tree.describe(
    'Keeps the first record for each key, in their order. The key is an expression such as `record.id` or `record`, ' +
      'or a list of them.',
  ),
  fields: 'kept',
  deterministic: true,
  compile(node, compiler) {
    const getKey = compiler.varying([], () => compileTree(compiler, node, []));
    return {
      kind: 'hold',
      start(context) {
        const grouper = new Grouper<null>(
          () => {},
          () => 0,
        );
        return {
          add(record, location) {
            grouper.add(grouper.createEntry(getKey(record, context), location, null, stringifyJson(record)));
            return undefined;
          },
          *finish() {
            for (const { head, json } of grouper.finish())
              yield { record: parseJson(json), place: head.location, size: json.length };
          },
          close: () => grouper.close(),
        };
      },
    };
  },
});
