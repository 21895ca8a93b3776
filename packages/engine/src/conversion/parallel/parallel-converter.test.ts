import * as fc from 'fast-check';
import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import {
  createHelperLock,
  HelperThread,
  createHelperFactory,
  releaseHelperLock,
} from '../../threads/helper-threads.ts';
import { convert, createCsv, parseTestSpec, createTestPayloads } from '../conversion.test-support.ts';
import { PartConverter, compileHelperStages } from './part-converter.ts';

/** Creates helpers that run in this thread, and respond after the number of event loop iterations in `delays`. */
function createFakeHelpers(count, part, delays = [0]) {
  const stats = { spawned: 0, terminated: 0, given: 0, converted: 0 };
  const spawnHelpers = (helperConfig) =>
    Array.from({ length: count }, () => {
      stats.spawned++;
      const converter = new PartConverter(compileHelperStages(structuredClone(helperConfig)), helperConfig.job);
      return {
        isReady: true,
        initialize: (initChunks) => converter.initialize(initChunks),
        async convert(chunks) {
          const converted = converter.convert(chunks);
          if (converted) stats.converted++;
          for (let ticks = delays[stats.given++ % delays.length]; ticks > 0; ticks--) await new Promise(setImmediate);
          return converted;
        },
        terminate: () => stats.terminated++,
      };
    });
  return { stats, spawnHelpers, sizes: { part, input: 0 } };
}

async function getOutcome(profile, bytes, helpers, { chunk = 700, library } = {}) {
  const payloads = createTestPayloads(chunk);
  const input = payloads.keep(Buffer.from(bytes));
  const result = await convert(JSON.stringify(profile), input, { payloads, helpers, library });
  const rejects = result.children && (await result.readChildInputs(result.children[0]))[0].text;
  return { output: result.bytes?.toString('latin1'), count: result.count, error: result.error, rejects };
}

const FIELDS = { id: { width: 8 }, qty: { width: 6 }, note: { width: 12 } };
const WRITES = [
  { format: 'jsonl' },
  { format: 'json', indent: 2 },
  { format: 'csv', bom: true },
  { format: 'csv', encoding: 'windows-1252' },
  { format: 'jsonl', wrapper: 'gzip' },
  { format: 'fixed', fields: FIELDS },
  { format: 'xml' },
  undefined,
];
const STEPS = [
  [],
  [{ filter: "record.id > 'A001300'" }],
  [{ map: { id: 'record.id', qty: 'number(record.qty)', note: 'record.note' } }],
  [{ validate: "record.note !== 'bad'" }, { split: '[record, record]' }],
];
const id = (index) => `A${String(index).padStart(6, '0')}`;

/** For each format: its read options, a typical line, and unusual or invalid lines. */
const INPUTS = {
  csv: {
    reads: [{}, { columns: { qty: 'number' } }, { totalRow: 'skip' }, { encoding: 'windows-1252' }],
    head: 'id;qty;note\n',
    line: (index) => `${id(index)};${index % 50};${index % 7 === 0 ? '"two\nlines"' : 'plain'}\n`,
    odd: [
      'B;1,5;x',
      'B;2.5;x',
      'B;many;x',
      'B;1;bad',
      'B;1',
      'B;1;5" pipe',
      'B;1;"a"b',
      'B;1;"open',
      'B;1;ñ→',
      'Total;9;',
      'id;qty;note',
      'qty;id;note',
      '',
      'B;1;x\r',
      'B;1;x\rC;2;y',
      'B;1;"\n"";\n"',
      `B;1;"${'C;2;inside\n'.repeat(300)}"`,
    ],
  },
  jsonl: {
    reads: [{}],
    head: '',
    line: (index) => `{"id":"${id(index)}","qty":"${index % 50}","note":"plain"}\n`,
    odd: ['', '{', '[1]\r', '{"id":"B","qty":"1,5","note":"→"}', '{"id":"B","qty":"2.5","note":"bad","more":1}'],
  },
  fixed: {
    reads: [{ fields: FIELDS }, { fields: { ...FIELDS, qty: { width: 6, type: 'number' } }, skipLines: 90 }],
    head: '',
    line: (index) => `${id(index)} ${String(index % 50).padStart(6)}plain       \r\n`,
    odd: ['', 'B          1,5ñ           ', 'B          2.5bad         ', 'B         many', 'B'.repeat(40)],
  },
  text: { reads: [{}], head: '', line: (index) => `${id(index)} is a line of text\n`, odd: ['', 'a\rb', '→\r'] },
};

function createCaseArbitrary(format) {
  const { reads, head, line, odd } = INPUTS[format];
  const insertions = fc.array(fc.tuple(fc.integer({ min: 0, max: 2500 }), fc.constantFrom(...odd, 0xff)), {
    maxLength: 5,
  });
  return fc.record({
    profile: fc.record({
      read: fc.constantFrom(...reads.map((read) => ({ format, ...read }))),
      steps: format === 'text' ? fc.constant([]) : fc.constantFrom(...STEPS),
      write: fc.constantFrom(...(format === 'text' ? [{ format, encoding: 'latin1' }, WRITES[1]] : WRITES)),
      rejects: fc.constantFrom(undefined, { profile: 'bad' }, { profile: 'bad', max: 1 }),
    }),
    bytes: fc.tuple(insertions, fc.nat(2), fc.nat(7)).map(([inserted, cutOff, packing]) => {
      const lines = Array.from({ length: 2500 }, (_, index) => Buffer.from(line(index)));
      for (const [lineIndex, insertion] of inserted)
        lines.splice(lineIndex, 0, Buffer.from(insertion === 0xff ? [insertion] : `${insertion}\n`));
      const bytes = Buffer.concat([Buffer.from(head), ...lines]).subarray(0, -cutOff || undefined);
      return packing === 7 ? gzipSync(bytes) : bytes;
    }),
    count: fc.integer({ min: 1, max: 3 }),
    part: fc.integer({ min: 300, max: 3000 }),
    chunk: fc.integer({ min: 200, max: 2000 }),
    delays: fc.array(fc.nat(6), { minLength: 1, maxLength: 4 }),
  });
}

const TO_JSONL = { read: { format: 'csv' }, write: { format: 'jsonl' } };

describe('parallel conversion of a large input', () => {
  it.each(Object.keys(INPUTS))('has the same output, count, rejects and error as on one thread: %s', async (format) => {
    const seen = { converted: 0, failures: 0, successes: 0 };
    await fc.assert(
      fc.asyncProperty(createCaseArbitrary(format), async ({ profile, bytes, count, part, chunk, delays }) => {
        const helpers = createFakeHelpers(count, part, delays);
        const shared = await getOutcome(profile, bytes, helpers, { chunk });
        expect(shared).toEqual(await getOutcome(profile, bytes, createFakeHelpers(0, part), { chunk }));
        // Which of two errors in one batch is reported depends on the batch boundaries.
        if (!shared.error) expect(shared).toEqual(await getOutcome(profile, bytes, undefined, { chunk: 50_000 }));
        expect(helpers.stats.terminated).toBe(helpers.stats.spawned);
        seen.converted += helpers.stats.converted;
        seen[shared.error ? 'failures' : 'successes']++;
      }),
      { seed: 8, numRuns: Number(process.env.RUNS ?? (format === 'csv' ? 80 : 25)) },
    );
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(0);
  });

  it('splits outside quotes, even where most line breaks are inside', async () => {
    const helpers = createFakeHelpers(1, 2000);
    const rows = '"a ""b""\n\nc\n",1\n"\nd,\n",""\n'.repeat(5000);
    expect((await getOutcome(TO_JSONL, `note,qty\n${rows}`, helpers)).count).toBe(10_000);
    expect(helpers.stats.given).toBeGreaterThan(10);
    expect(helpers.stats.converted).toBe(helpers.stats.given);
  });

  it('resumes after a decimal mark that occurs late', async () => {
    const helpers = createFakeHelpers(1, 2000);
    const profile = { ...TO_JSONL, read: { format: 'csv', columns: { qty: 'number' } } };
    const { error } = await getOutcome(
      profile,
      `id;qty\n${'A;1\n'.repeat(8000)}${'B;1,5\n'.repeat(30_000)}C;2.5\n`,
      helpers,
    );
    expect(error.message).toMatch(/line 38002, column "qty": "2.5" does not have the decimal mark ","/);
    expect(helpers.stats.converted).toBeGreaterThan(30);
  });

  it.each([
    ['subtotals', 'B;1;x\n', 'B Total;70000;\n', {}],
    ['subtotals without blank cells', 'B;1;x\n', 'Total;70000;9\n', {}],
    ['currencies', 'B;1 €;x\n', 'B;$1;x\n', { qty: 'number' }],
  ])('has the single-threaded result with %s that occur late', async (_, firstLine, laterLine, columns) => {
    const profile = { ...TO_JSONL, read: { format: 'csv', columns }, rejects: { profile: 'bad' } };
    const rows = 'A;1;x\n'.repeat(3000);
    const input = `id;qty;note\n${rows}${firstLine}${rows}${laterLine}${rows}${laterLine.replace('70000', '5')}${rows}`;
    const helpers = createFakeHelpers(2, 2000);
    const shared = await getOutcome(profile, input, helpers);
    expect(shared).toEqual(await getOutcome(profile, input, undefined));
    expect(shared.count).toBe(12_001);
    expect(helpers.stats.converted).toBeGreaterThan(5);
  });

  it('dispatches few parts while every part has rejects', async () => {
    const helpers = createFakeHelpers(1, 1000);
    await getOutcome(
      { ...TO_JSONL, rejects: { profile: 'bad' } },
      `id,qty\n${`${'A,1\n'.repeat(99)}B\n`.repeat(800)}`,
      helpers,
    );
    expect(helpers.stats.given).toBeLessThan(50);
  });

  it.each([
    { steps: [{ vars: { last: 'record.id' } }] },
    { steps: [{ script: 'return record' }] },
    { steps: [{ distinct: 'record.id' }] },
    { steps: [{ set: { n: 'modules.counter.next()' } }] },
    { steps: [{ set: { n: '[1].map(modules.counter.next)' } }] },
    { keys: { order: 'record.id' } },
    { write: { format: 'xml' } },
  ])('stays on one thread with %j', async (rest) => {
    const helpers = createFakeHelpers(1, 1000);
    const library = { modules: { counter: 'let n = 0; export function next() { return ++n; }' } };
    expect((await getOutcome({ ...TO_JSONL, ...rest }, createCsv(3000), helpers, { library })).count).toBe(3000);
    expect(helpers.stats.spawned).toBe(0);
  });
});

describe('helper threads', () => {
  const profile = { ...TO_JSONL, steps: [{ set: { unit: "lookup('units', 'p')" } }] };
  const library = { tables: { units: 'code,name\np,piece\n' } };
  const helperConfig = {
    spec: parseTestSpec(JSON.stringify(profile)),
    tables: new Map(Object.entries(library.tables)),
    job: { id: '7', attempt: 1, node: 'worker-1', info: undefined },
  };

  it('convert parts, and fall back to the job thread if they exit', async () => {
    const spawned = once(process, 'worker');
    const thread = new HelperThread(helperConfig, { maxOldGenerationSizeMb: 128 }, () => {});
    const [worker] = await spawned;
    await once(worker, 'message');
    let converted = 0;
    worker.on('message', (message) => message && ++converted === 10 && worker.terminate());

    const helpers = { spawnHelpers: () => [thread], sizes: { part: 2000, input: 0 } };
    const input = createCsv(30_000);
    expect(await getOutcome(profile, input, helpers, { library })).toEqual(
      await getOutcome(profile, input, undefined, { library }),
    );
    expect(converted).toBeGreaterThanOrEqual(10);
  });

  it('work for one job of a process at a time', () => {
    const lock = createHelperLock();
    const helpers = createHelperFactory({ threads: 2, cores: 8, lock });
    const [first, ...more] = helpers.spawnHelpers(helperConfig);
    expect(more).toEqual([]);
    releaseHelperLock(lock, 99);
    expect(helpers.spawnHelpers(helperConfig)).toEqual([]);
    first.terminate();
    const again = helpers.spawnHelpers(helperConfig);
    expect(again).toHaveLength(1);
    again[0].terminate();
    expect(createHelperFactory({ cores: 1 }).spawnHelpers(helperConfig)).toEqual([]);
  });
});
