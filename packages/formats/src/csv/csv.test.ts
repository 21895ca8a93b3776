import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Decimal } from '../decimal.ts';
import { limits } from '../limits.ts';
import { fuzz, read, readAll, createSeededParameters, write, writeBytes } from '../text-formats.test-support.ts';
import { csv } from './csv.ts';

const parts = [
  { id: '007', name: 'Bolt' },
  { id: '8', name: 'Nut' },
];

describe('reading', () => {
  test.each(
    Object.entries({
      'a byte order mark before a quote': '\ufeff"id","name"\n007,Bolt\n8,Nut\n',
      'mixed line endings': 'id,name\r\n007,Bolt\n8,Nut\r',
      'the end-of-file mark of DOS': 'id,name\r\n007,Bolt\r\n8,Nut\r\n\x1a',
      semicolons: 'id;name\n007;Bolt\n8;Nut',
      tabs: 'id\tname\n007\tBolt\n8\tNut',
      bars: 'id|name\n007|Bolt\n8|Nut',
      "Excel's delimiter line": 'sep=:\r\nid:name\r\n007:Bolt\r\n8:Nut',
      'a space after each comma': 'id, name\n007, "Bolt"\n8, Nut',
      'a space after each comma but before no quote': 'id, name\n007,"Bolt"\n8, Nut',
      'a title': 'Parts\nid,name\n007,Bolt\n8,Nut',
      'a title with a comma, and a gap': 'Parts, January\n\nid;name\n007;Bolt\n8;Nut',
      'labelled lines on top': 'Parts\nExported:,2027-01-31\n,\nid,name\n007,Bolt\n8,Nut',
      'empty rows': '\nid,name\n\n007,Bolt\n,\n  \n8,Nut\n\n',
      'empty columns': ',id,name,\n,007,Bolt,\n,8,Nut,',
      'a repeated header': 'id,name\n007,Bolt\nid,name\n8,Nut\nid,name\n',
      'a repeated header after a byte order mark': '\ufeff"id","name"\n007,Bolt\n\ufeff"id","Name"\n8,Nut',
      'a delimiter after each row': 'id,name\n007,Bolt,\n8,Nut,',
      'UTF-16': Buffer.from('\ufeffid,name\n007,Bolt\n8,Nut', 'utf16le'),
    }),
  )('gives the same records with %s', async (_, input) => {
    expect(await read(csv, input)).toEqual(parts);
    expect(await read(csv, input, {}, { sizes: [1] })).toEqual(parts);
  });

  test('a repeated header is detected after the sample, by columns that the profile does not need', async () => {
    const input = `id,name,qty\n${'1,Bolt,2\n'.repeat(3000)}id,name,qty\nid,other,3\n`;
    const fields = { required: ['qty'], optional: [], exhaustive: true };
    const records = await read(csv, input, { columns: { qty: 'integer' } }, { fields });
    expect(records.slice(2999)).toEqual([{ qty: 2 }, { qty: 3 }]);
  });

  test('totals above a repeated header end their table', async () => {
    const input = 'id,name\n007,Bolt\nTotal,\nid,name\n8,Nut';
    expect(await read(csv, input, { totalRow: 'skip' })).toEqual(parts);
    await expect(read(csv, input)).rejects.toThrow('line 3: the last row looks like totals');
  });

  test('a row like the header is a record in a single column, or when asked for', async () => {
    expect(await read(csv, 'word\nword')).toEqual([{ word: 'word' }]);
    expect(await read(csv, 'a,b\na,b', { repeatedHeader: 'keep' })).toEqual([{ a: 'a', b: 'b' }]);
  });

  test.each([
    ['id,name\n007,Bolt\nname,id\nNut,8', 'line 3: the header comes again with its columns in another order'],
    ['a,b\n1,2,3\n4,5,6', 'line 2: the row has 3 cells but the header has 2'],
    ['id,name\n\nA1,Bolts, Inc\nA2,Nuts', 'line 3: the row has 3 cells'],
    ['a,b\n1,2\nBolts, Inc,', 'line 3: the row has 3 cells'],
    ['name\nBolts, Inc\nNuts, Ltd', 'line 2: the row has 2 cells but the header has 1'],
    ['a,b\n"x\ny",2\n3', 'line 4: the row has 1 cell but the header has 2; if the input is not cut off'],
    ['a,b\n1,2\n3,"cut', 'line 3: a quote is never closed'],
    ['a,b\n"5" disk,2', 'line 2: "disk,2" follows a closing quote'],
    ['a,b,c\nx,y,1\nTotal,,1', 'line 3: the last row looks like totals'],
    ['', 'the input is empty'],
    ['\n\n', 'no header row'],
  ])('refuses %j', (input, message) => expect(read(csv, input)).rejects.toThrow(message));

  test('applies the options for short rows, totals, headers and quotes', async () => {
    expect(await read(csv, 'a,b\n1', { shortRows: 'pad' })).toEqual([{ a: '1', b: '' }]);
    expect(await read(csv, 'a,b\nTotal,\nx,1\nTotal,', { totalRow: 'skip' })).toEqual([
      { a: 'Total', b: '' },
      { a: 'x', b: '1' },
    ]);
    expect(await read(csv, 'a,b\nTotal,', { totalRow: 'keep' })).toEqual([{ a: 'Total', b: '' }]);
    expect(await read(csv, 'x,y\na,b\n1,2', { header: 2 })).toEqual([{ a: '1', b: '2' }]);
    expect(await read(csv, '1,2', { header: ['a', 'b'] })).toEqual([{ a: '1', b: '2' }]);
    expect(await read(csv, '1,2\n3', { header: false, columns: { 2: 'integer' } })).toEqual([['1', 2], ['3']]);
    expect(await read(csv, 'a\n"x', { quote: false })).toEqual([{ a: '"x' }]);
  });

  test('keeps every column whose name is blank, repeated or special', async () => {
    const [record] = await read(csv, ',a,a,__proto__,"}; x"\n1,2,3,4,5');
    expect(Object.entries(record)).toEqual([
      ['column_1', '1'],
      ['a_1', '2'],
      ['a_2', '3'],
      ['__proto__', '4'],
      ['}; x', '5'],
    ]);
    await expect(read(csv, 'a,a\n1,2', {}, { fields: { required: ['a'] } })).rejects.toThrow('use "a_1" or "a_2"');
  });

  test("keys records by the profile's spelling, and suggests a column for one that is absent", async () => {
    const input = ' QTY ,Name\n1,x';
    const { records, shape } = await readAll(csv, input, {}, { fields: { required: ['qty'], optional: ['note'] } });
    expect(records).toEqual([{ qty: '1', Name: 'x' }]);
    expect(shape.columns).toEqual(['QTY', 'Name']);
    await expect(read(csv, input, { columns: { nmae: 'text' } })).rejects.toThrow(
      'line 1: there is no column "nmae"; did you mean "Name"?',
    );
  });

  test('finds the header by the names that the profile needs', async () => {
    const input = 'Report,January\nid,name\n007,Bolt\n8,Nut';
    expect(await read(csv, input, {}, { fields: { required: ['id', 'name'] } })).toEqual(parts);
  });

  test('types columns', async () => {
    const columns = {
      n: 'integer',
      p: 'number',
      b: 'boolean',
      d: 'date',
      t: { type: 'datetime', format: 'yyMMddHHmm' },
    };
    const input = 'id;n;p;b;d;t\n1;9007199254740993;1.234,50;Yes;31.01.2027;2701311405\n2;; n/a;;;';
    expect(await read(csv, input, { columns, blanks: ['n/a'] })).toEqual([
      { id: '1', n: new Decimal('9007199254740993'), p: 1234.5, b: true, d: '2027-01-31', t: '2027-01-31T14:05:00' },
      { id: '2', n: null, p: null, b: null, d: null, t: null },
    ]);
  });

  test('asks for the decimal mark if it is ambiguous', async () => {
    const options = { columns: { p: 'number' } };
    await expect(read(csv, 'a;p\nx;1.234', options)).rejects.toThrow(/line 2, column "p": "1.234" .* read\.decimal/);
    await expect(read(csv, 'a,p\nx,1.234\ny,"1,5"', options)).rejects.toThrow(/line 3.* read\.decimal/);
    expect(await read(csv, 'a;p\nx;1.234', { ...options, decimal: ',' })).toEqual([{ a: 'x', p: 1234 }]);
    expect(await read(csv, 'a,p\nx,1.234', options)).toEqual([{ a: 'x', p: 1.234 }]);
  });

  test('takes the order of day and month from the option or the column, and never guesses', async () => {
    const dates = async (input, options = {}) =>
      (await read(csv, input, { columns: { d: 'date' }, ...options })).map(({ d }) => d);
    await expect(dates('d\n03/04/2027')).rejects.toThrow(/line 2, column "d": .* read\.dateOrder/);
    await expect(dates('d\n13/04/2027\n04/13/2027')).rejects.toThrow(
      'some dates have the day first and some the month',
    );
    expect(await dates('d\n03/04/2027', { dateOrder: 'mdy' })).toEqual(['2027-03-04']);
    expect(await dates('d\n03/04/2027\n13/04/2027')).toEqual(['2027-04-03', '2027-04-13']);
  });

  test('after the sample, omits unused columns, but rejects a row with all its cells and continues', async () => {
    const input = `id,note,qty\r\n${'1,some words,2\r\n'.repeat(3000)}2,kept,x\r\n,only a note,\r\n3,,4\r\n`;
    const context = { sizes: [4099], fields: { required: ['qty'], exhaustive: true } };
    const { records, places, rejected } = await readAll(csv, input, { columns: { qty: 'integer' } }, context);
    expect(records.slice(2999)).toEqual([{ qty: 2 }, { qty: null }, { qty: 4 }]);
    expect(places.at(-1)).toBe('line 3004');
    expect(rejected.map(({ error, raw }) => [error.message, raw])).toEqual([
      ['line 3002, column "qty": "x" is not an integer', { id: '2', note: 'kept', qty: 'x' }],
    ]);
  });

  test('reads a row at the limits, and refuses one past them', async () => {
    const long = (size) => read(csv, `a\n"${'x'.repeat(size - 2)}"\n`, {}, { sizes: [1 << 20] });
    expect((await long(limits.recordSize))[0].a).toHaveLength(limits.recordSize - 2);
    await expect(long(limits.recordSize + 1)).rejects.toThrow('line 2: the record is larger than the limit');
    const wide = (cells) => read(csv, `${'x,'.repeat(cells - 1)}x`, { header: false });
    expect((await wide(limits.columns))[0]).toHaveLength(limits.columns);
    await expect(wide(limits.columns + 1)).rejects.toThrow('limit of 16384 cells');
  });

  test('handles corrupted input', () =>
    fuzz(csv, 'Title\n\nid,n,d\r\n"a ""b""",1.5,31/01/2027\n"x\ny",2,2027-02-01\n', {
      columns: { n: 'number', d: 'date' },
    }));
});

describe('writing', () => {
  test('escapes formulas, but not numbers or telephone numbers', async () => {
    const values = ['=1+2', '@x', '-2+3', '+cmd|x', ' =1', '-5', -5, '+49 30 1234', '-1.5e3'];
    expect(await write(csv, [values])).toBe("'=1+2,'@x,'-2+3,'+cmd|x,' =1,-5,-5,+49 30 1234,-1.5e3\n");
    expect(await write(csv, [{ '=a': '=b' }])).toBe("'=a\n'=b\n");
    expect(await write(csv, [['=1']], { formulas: 'keep' })).toBe('=1\n');
  });

  test('writes every kind of value in full', async () => {
    const values = [1e21, 1e-7, new Decimal('0.12345678901234567890123'), false, null, { a: [1] }];
    expect(await write(csv, [values])).toBe(
      '1000000000000000000000,0.0000001,0.12345678901234567890123,false,,"{""a"":[1]}"\n',
    );
    await expect(write(csv, [{ a: Number.NaN }])).rejects.toThrow('output record 1: "a" is NaN');
  });

  test('drops no field unless the columns are listed', async () => {
    const records = [{ a: 1, b: 2 }, { b: 3 }, { c: 4, a: 5 }];
    await expect(write(csv, records)).rejects.toThrow(/output record 3: the field "c" .* write\.columns/);
    expect(await write(csv, records, { columns: ['c', 'a'] })).toBe('c,a\n,1\n,\n4,5\n');
  });

  test("keeps the input's header, also with no records", async () => {
    const context = { columns: ['Name', '2027'] };
    expect(await write(csv, [{ name: 'x', 2027: 1, added: 2 }], {}, context)).toBe('Name,2027,added\nx,1,2\n');
    expect(await write(csv, [], {}, context)).toBe('Name,2027\n');
  });

  test('writes for a German Excel', async () => {
    const options = { delimiter: ';', decimal: ',', bom: true, lineEnding: 'crlf' };
    expect(await write(csv, [{ p: 1.5 }, { p: '1.5' }], options)).toBe('\ufeffp\r\n1,5\r\n1.5\r\n');
  });

  test('round-trips its input', async () => {
    const value = fc.string({ unit: fc.constantFrom('a', ' ', ',', ';', '\t', '"', '\r', '\n', '=', '😀') });
    const records = fc.array(fc.record({ id: fc.nat().map(String), a: value, b: value }), { minLength: 1 });
    const property = fc.asyncProperty(records, fc.constantFrom(',', ';', '\t'), async (written, delimiter) => {
      expect(await read(csv, await writeBytes(csv, written, { delimiter, formulas: 'keep' }))).toEqual(written);
    });
    await fc.assert(property, createSeededParameters(300));
  });
});
