import { parseProfile, parseYaml } from '@yardmaster/engine';
import { z } from 'zod';
import { memoryPayloads } from '../../../packages/engine/src/conversion/memory-payloads.ts';
import { runConversion } from './conversion.ts';
import {
  testTruncation,
  testLimit,
  createNestedText,
  expectPeakMemoryBelow,
  createArray,
  createText,
} from './table.ts';

expectPeakMemoryBelow(1000);
const roughly = { roughly: true };

function assertValid({ problems }) {
  if (problems) throw new Error(problems.map(({ message }) => message).join('; '));
}
const check = (profile) => assertValid(parseProfile(JSON.stringify({ name: 'orders', ...profile })));
const checkYaml = (source) => assertValid(parseYaml(source, z.unknown()));
const createNamedEntries = (count, value) => Object.fromEntries(createArray(count, (index) => [`n${index}`, value]));
const createTaskProfile = (options) => ({ responses: [{ type: 'task', title: 'Check', ...options }] });

testLimit("A profile's source", /larger than 256 KB/, (size) =>
  assertValid(parseProfile('name: orders\n#'.padEnd(size, 'x'))),
);
testLimit('Nesting of YAML', /nested more than/, (size) => checkYaml(createNestedText(size, '[', ']', '1')));
testLimit(
  'Values in YAML, with aliases expanded',
  /counting each use of an alias/,
  (size) => checkYaml(`- &a [${createArray(998, () => 1).join()}]\n${'- *a\n'.repeat(size / 1000 - 1)}`),
  roughly,
);
testLimit(
  'Text in YAML, with aliases expanded',
  /counting each use of an alias/,
  (size) => checkYaml(`- &a ${createText(10_000)}\n${'- *a\n'.repeat(size / 10_000 - 1)}`),
  roughly,
);
testLimit('Steps of a profile', /200/, (size) => check({ steps: createArray(size, () => ({ filter: 'true' })) }));
testLimit('Responses of a profile', /100/, (size) =>
  check({ responses: createArray(size, () => ({ type: 'file', directory: 'out' })) }),
);
testLimit('Business keys of a profile', /can have 8 keys/, (size) =>
  check({ keys: createNamedEntries(size, 'input.name') }),
);
testLimit('Rules of a `watch`', /100/, (size) => check({ watch: createArray(size, () => ({ for: 'failures' })) }));
testLimit('`retry.attempts`', /1000/, (attempts) => check({ retry: { attempts } }));
testLimit("Fields of a task's form", /at most 30 fields/, (size) =>
  check(createTaskProfile({ form: createNamedEntries(size, { type: 'text' }) })),
);
testLimit('Options of a choice', /200/, (size) =>
  check(createTaskProfile({ form: { pick: { type: 'choice', options: createArray(size, (index) => `o${index}`) } } })),
);
testLimit('Rows in one job of a SQL agent (`batch`)', /10000/, (batch) =>
  check({ agent: { type: 'sql', url: 'sqlite:shop.db', table: 'orders', cursor: 'id', batch } }),
);

const convertOneRecord = (steps, more = {}, overrides = {}) =>
  runConversion({ read: { format: 'json' }, steps, ...more }, '{"a":1}', overrides);
testLimit('An expression', /longer than 8000/, (size) =>
  convertOneRecord([{ map: { a: `'${createText(size - 2)}'` } }]),
);
testLimit('Nesting of an expression, or a chain of `+`', /nested more than 200/, (size) =>
  convertOneRecord([{ map: { a: createArray(size, () => 1).join('+') } }]),
);
testLimit('Nesting of a value from a script', /nested more than 256/, (size) =>
  convertOneRecord([{ script: `let value = 1; for (let n = 0; n < ${size}; n++) value = { value }; return value` }]),
);
testLimit("A chain's variables, as JSON", /more than 16 KB/, (size) =>
  runConversion({ read: { format: 'json' }, steps: [{ vars: { a: 'record.a' } }] }, `{"a":"${createText(size - 8)}"}`),
);
testLimit('The output of a preview or a test', /at most 64 MB/, (size) => memoryPayloads.write([Buffer.alloc(size)]));

const records = (size) => `{"k":1,"a":"${createText(9985)}"}\n`.repeat(size / 10_000);
testLimit(
  'A `group` with its `records`, as JSON',
  /the group .* is larger/,
  (size) => runConversion({ read: { format: 'jsonl' }, steps: [{ group: 'record.k' }] }, records(size)),
  roughly,
);
testLimit(
  '`records` in an option, beyond `length` and `[n]`',
  /more than 16 MB/,
  async (size) => {
    const responses = [{ type: 'file', directory: 'out', name: '${records.map((one) => one.k).length}.txt' }];
    const { error } = await (await runConversion({ read: { format: 'jsonl' }, responses }, records(size))).plan();
    if (error) throw new Error(error.message);
  },
  roughly,
);

const getLogs = async (script) => (await convertOneRecord([{ script: `${script}; return record` }])).logs;
testTruncation(
  "Lines that a job's scripts log",
  async (size) =>
    (await getLogs(`for (let n = 0; n < ${size}; n++) log('line')`)).filter((line) => line === 'line').length,
);
testTruncation(
  'A line that a script logs',
  async (size) => (await getLogs(`log('x'.repeat(${size}))`))[0].replace('…', '').length,
);
