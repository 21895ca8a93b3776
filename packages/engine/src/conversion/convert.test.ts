import * as fc from 'fast-check';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ZipFile } from 'yazl';
import { isSideEffectFree } from '../definitions/capabilities.ts';
import { convert, createCsv, parseTestSpec, createTestPayloads } from './conversion.test-support.ts';

const CSV = 'read: { format: csv, columns: { qty: integer } }\nwrite: { format: jsonl }\n';
const DOUBLE = 'steps: [{ map: { n: record.n * 2 } }]';

function createZip(entries) {
  const zip = new ZipFile();
  for (const [name, content] of Object.entries(entries)) zip.addBuffer(Buffer.from(content), name);
  zip.end();
  return buffer(zip.outputStream);
}

describe('shapes', () => {
  test("read.dateOrder applies to date() on the input's fields, and to no other text", async () => {
    const map = `[date(record.a), "dateTime(record.b, null, 'UTC')", "date('03.04.2027')"]`;
    const source = `read: { format: csv, dateOrder: mdy }\nwrite: { format: jsonl }\nsteps: [{ map: ${map} }]`;
    const { text } = await convert(source, 'a,b\n03.04.2027,03/04/2027 10:00\n');
    expect(JSON.parse(text)).toEqual(['2027-03-04', '2027-03-04T10:00:00Z', '2027-04-03']);
  });

  test('an XML document that nothing changes keeps its namespaces and order, and is still read', async () => {
    const source = 'read: { format: xml }\nresponses: [{ type: file, directory: out, name: "${record.b}.xml" }]';
    const document = '<n:O xmlns:n="urn:o"><n:a>1</n:a><n:b>7</n:b><n:a>2</n:a></n:O>';
    const result = await convert(source, document);
    expect(result).toMatchObject({ text: document, mediaType: 'application/xml' });
    expect(JSON.stringify(await result.plan())).toContain('7.xml');
    expect((await convert(source, document.slice(0, -6))).error.message).toMatch(/cut off/);
  });

  test('without read and write the bytes pass through, unread', async () => {
    const input = { blob: 'never-read', size: 1e9 };
    const payloads = { getBytes: () => '' };
    const result = await convert('{}', input, { payloads, info: { contentType: 'image/png' } });
    expect(result).toMatchObject({ output: input, mediaType: 'image/png' });
    expect(result.count).toBeUndefined();
  });

  test.each([
    ['{"n":1}', '{"n":2}\n'],
    ['[{"n":1}]', '[{"n":2}]\n'],
    ['[]', '[]\n'],
  ])('JSON %s keeps its shape', async (input, output) => {
    expect((await convert(DOUBLE, input)).text).toBe(output);
  });

  test('a document that is split gives a list, even of one', async () => {
    expect((await convert('steps: [{ split: record.lines }]', '{"lines":[1]}')).text).toBe('[1]\n');
  });

  test('a document that is dropped produces no output', async () => {
    expect(await convert('steps: [{ filter: record.n > 5 }]', '{"n":1}')).toMatchObject({ text: '', count: 0 });
  });

  test('zero bytes fail a profile that reads, but pass through one that does not', async () => {
    expect((await convert(CSV, '')).error).toEqual({
      kind: 'data',
      message: 'orders.csv: the input is empty (zero bytes)',
    });
    expect((await convert('{}', '')).text).toBe('');
  });

  test('a GET request starts from one empty record', async () => {
    const source = 'agent: { type: http, path: "/p/:sku", method: GET }\nsteps: [{ set: { sku: input.params.sku } }]';
    expect((await convert(source, '', { info: { params: { sku: '007' } } })).text).toBe('{"sku":"007"}\n');
  });

  test('format bytes validates the records and outputs the original', async () => {
    const source = 'read: { format: csv, columns: { qty: integer } }\nwrite: { format: bytes }';
    expect(await convert(source, 'qty\r\n"1"')).toMatchObject({ text: 'qty\r\n"1"', count: 1 });
    expect((await convert(source, 'qty\nx')).error.line).toBe(2);
  });

  test("the input's charset is used, and the output's is declared", async () => {
    const info = { contentType: 'text/plain; charset="ISO-8859-15"' };
    const source = 'read: { format: text }\nwrite: { format: text, encoding: windows-1252 }';
    const { bytes, mediaType } = await convert(source, Buffer.from([0xa4]), { info });
    expect([bytes[0], mediaType]).toEqual([0x80, 'text/plain; charset=windows-1252']);
  });

  test('expressions see the input and the job', async () => {
    const source = 'steps: [{ map: "[input.name, input.stem, job.id, job.attempt, job.node]" }]';
    const named = await convert(source, '{}', { info: { name: 'a.b.json' } });
    expect(JSON.parse(named.text)).toEqual(['a.b.json', 'a.b', '7', 1, 'worker-1']);
    const unnamed = await convert(source, '{}', { info: undefined, id: '7.2' });
    expect(JSON.parse(unnamed.text).slice(0, 2)).toEqual(['7.2', '7.2']);
  });
});

describe('large inputs', () => {
  test('the result does not depend on where chunks end', async () => {
    const source = `${CSV}rejects: { profile: bad }\nsteps: [{ filter: record.qty !== 2 }, { sort: record.id }]`;
    const input = Buffer.from('id,qty\r\n"Ä€",1\r\nB,2\r\nC,x\r\n"D\nE",4');
    const getOutcome = async (...args) => {
      const result = await convert(source, ...args);
      return [result.text, result.count, await result.readChildInputs(result.children[0])];
    };
    const expected = await getOutcome(input);
    expect(expected[1]).toBe(2);
    const assertSameInChunks = async (size) => {
      const payloads = createTestPayloads(size);
      expect(await getOutcome(payloads.keep(input), { payloads })).toEqual(expected);
    };
    await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: input.length }), assertSameInChunks), {
      seed: 1,
      numRuns: 30,
    });
  });

  test('reading waits for a slow payload store', async () => {
    const store = createTestPayloads(10_000);
    const input = store.keep(Buffer.from(createCsv(400_000)));
    let read = 0;
    let written = 0;
    let maxReadAhead = 0;
    const payloads = {
      ...store,
      *read(payload) {
        for (const chunk of store.read(payload)) {
          maxReadAhead = Math.max(maxReadAhead, (read += chunk.length) - written);
          yield chunk;
        }
      },
      async write(chunks) {
        for await (const chunk of chunks) {
          await new Promise(setImmediate);
          written += chunk.length;
        }
        return store.keep(Buffer.alloc(written));
      },
    };
    expect((await convert('read: { format: csv }', input, { payloads })).count).toBe(400_000);
    expect(input.size).toBeGreaterThan(5_000_000);
    expect(maxReadAhead).toBeLessThan(1_200_000);
  });

  test('an error near the end leaves nothing in the store', async () => {
    const payloads = createTestPayloads();
    const { error } = await convert(CSV, `${createCsv(40_000)}Z,x\n`, { payloads });
    expect(error).toEqual({
      kind: 'data',
      line: 40_002,
      message: 'orders.csv line 40002, column "qty": "x" is not an integer',
    });
    expect(payloads.blobs.size).toBe(0);
  });

  test('a payload store error rejects, and is not a job error', async () => {
    const payloads = { ...createTestPayloads(), write: () => Promise.reject(new Error('disk full')) };
    await expect(convert(CSV, createCsv(40_000), { payloads })).rejects.toThrow('disk full');
  });
});

describe('rejects', () => {
  const source = (options) => `${CSV}rejects: { ${options} }\nsteps: [{ set: { share: 10 / record.qty } }]`;
  const input = 'id,qty\nA,0\nB,x\nC,5\n';

  test('records that fail in reading or in a step go to one job, with line and reason', async () => {
    const result = await convert(source('profile: bad'), input);
    expect(result.text).toBe('{"id":"C","qty":5,"share":2}\n');
    expect(result.children).toMatchObject([{ profile: 'bad' }]);
    const [child, ...others] = await result.readChildInputs(result.children[0]);
    expect([child.name, others]).toEqual(['orders.rejects.json', []]);
    expect(JSON.parse(child.text)).toMatchObject([
      { line: 2, reason: expect.stringContaining('share'), record: { id: 'A' } },
      { line: 3, reason: '"x" is not an integer' },
    ]);
  });

  test('more than max fail the job', async () => {
    expect((await convert(source('profile: bad, max: 2'), input)).count).toBe(1);
    const { error, children } = await convert(source('profile: bad, max: 1'), input);
    expect([error.message, children]).toEqual([expect.stringContaining('"rejects.max" (1)'), undefined]);
  });

  test('a valid input creates no job', async () => {
    expect((await convert(source('profile: bad'), 'id,qty\nC,5')).children).toBeUndefined();
  });
});

describe('wrappers', () => {
  test('gzip is detected and read in the same job', async () => {
    const result = await convert(`${CSV}responses: [{ type: file, directory: out }]`, gzipSync(createCsv(1)), {
      info: { name: 'orders.csv.gz' },
    });
    expect([result.text, (await result.plan()).fileName]).toEqual(['{"id":"A0","qty":0}\n', 'orders.jsonl']);
  });

  test('validated gzip input is output decompressed, without .gz in its name', async () => {
    const source = 'read: { format: csv }\nwrite: { format: bytes }\nresponses: [{ type: file, directory: out }]';
    const result = await convert(source, gzipSync(createCsv(1)), {
      info: { name: 'a.csv.gz', contentType: 'application/gzip' },
    });
    expect([result.text, result.mediaType, (await result.plan()).fileName]).toEqual([
      createCsv(1),
      'text/csv',
      'a.csv',
    ]);
  });

  test('a truncated gzip is rejected', async () => {
    expect((await convert(CSV, gzipSync(createCsv(1000)).subarray(0, 500))).error.kind).toBe('data');
  });

  test('each entry of a zip is a job of the same profile, and the archive delivers nothing', async () => {
    const source = `${CSV}responses: [{ type: file, directory: out, empty: deliver }]`;
    const result = await convert(source, await createZip({ 'day/a.csv': createCsv(1), 'b.csv': createCsv(2) }));
    expect(result.children).toMatchObject([{ profile: 'orders', step: 'entry', numbered: true }]);
    expect(await result.readChildInputs(result.children[0])).toMatchObject([
      { name: 'a.csv', text: createCsv(1) },
      { name: 'b.csv', text: createCsv(2) },
    ]);
    expect((await result.plan()).kind).toBe('skip');
  });

  test('archives nest two deep and no further', async () => {
    const zip = await createZip({ 'a.csv': createCsv(1) });
    expect((await convert(CSV, zip, { id: '7.entry-1' })).error).toBeUndefined();
    expect((await convert(CSV, zip, { id: '7.entry-1.entry-1' })).error.message).toContain('nested more than 2');
  });

  test('a workbook is not treated as an archive', async () => {
    const { error } = await convert(CSV, await createZip({ '[Content_Types].xml': '<Types/>' }));
    expect(error.message).toContain('format: xlsx');
  });

  test('bytes are unpacked only on request, and only once', async () => {
    const zip = await createZip({ 'a.bin': 'a' });
    expect((await convert('{}', zip)).bytes).toEqual(zip);
    expect((await convert('read: { wrapper: zip }', zip)).children).toHaveLength(1);
    expect((await convert('read: { wrapper: zip }', zip, { id: '7.entry-1' })).bytes).toEqual(zip);
    expect((await convert('read: { wrapper: gzip }', gzipSync('a'))).text).toBe('a');
    expect((await convert('read: { wrapper: zip }', 'plain')).error.kind).toBe('data');
  });

  test.each([
    ['write: { wrapper: gzip }', createCsv(1), 'orders.csv.gz'],
    ['read: { format: csv }\nwrite: { format: jsonl, wrapper: gzip }', '{"id":"A0","qty":"0"}\n', 'orders.jsonl.gz'],
  ])('%j packs the output', async (source, content, fileName) => {
    const result = await convert(`${source}\nresponses: [{ type: file, directory: out }]`, createCsv(1));
    expect([gunzipSync(result.bytes).toString(), result.mediaType]).toEqual([content, 'application/gzip']);
    expect((await result.plan()).fileName).toBe(fileName);
  });
});

describe('EDI', () => {
  const source = 'read: { format: edifact }\nwrite: { format: json }\nacknowledge: { profile: outbox }';
  const interchange = (count) =>
    `UNB+UNOC:3+SHOP+MILL+270131:0915+77'UNH+1+ORDERS:D:96A:UN'BGM+220+PO-3'UNT+${count}+1'UNZ+1+77'`;

  test('an input that converts is acknowledged', async () => {
    const result = await convert(source, interchange(3));
    expect(result.children).toMatchObject([{ step: 'ack', profile: 'outbox', numbered: true }]);
    const [{ name, text }] = await result.readChildInputs(result.children[0]);
    expect([name, text]).toEqual(['orders.ack.edi', expect.stringContaining('UCI+77+SHOP+MILL+7')]);
  });

  test('each leaves no gap in the control numbers', async () => {
    const forEach = 'read: { format: edifact }\nresponses: [{ type: profile, profile: outbox, each: true }]';
    const result = await convert(forEach, interchange(3).repeat(2));
    const sent = await result.readChildInputs((await result.plan()).children);
    expect(sent.map(({ text }) => /UNZ\+1\+(\d+)/.exec(text)[1])).toEqual(['1', '2']);
  });
});

describe('scripts and the library', () => {
  test('script logs are bounded, also when it fails', async () => {
    const source =
      'steps:\n  - script: for (let n = 0; n < 500; n++) console.log("x".repeat(5000)); throw new Error("no")';
    const { logs, error } = await convert(source, '{}');
    expect(error.message).toMatch(/^orders.csv.*no/);
    expect([logs.length, logs[0].length, logs[100]]).toEqual([101, 1001, 'Lines after the first 100 were left out.']);
  });

  test('a missing code table is a profile error', async () => {
    const { error } = await convert(`steps: [{ map: "lookup('units', record.unit)" }]`, '{"unit":"a"}');
    expect(error).toMatchObject({ kind: 'profile', message: expect.stringContaining('units') });
  });

  test.each([
    [`${DOUBLE}\nresponses: [{ type: profile, profile: next }]`, true],
    ['steps: [{ script: return record }]', false],
    ['responses: [{ type: file, directory: out }]', false],
  ])('%j is free of side effects: %s', (source, expected) =>
    expect(isSideEffectFree(parseTestSpec(source))).toBe(expected),
  );
});
