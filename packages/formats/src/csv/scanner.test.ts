import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { DataError } from '../data-error.ts';
import { chunkSizes, createSeededParameters } from '../text-formats.test-support.ts';
import { Scanner } from './scanner.ts';

function scan(text, sizes) {
  const rows = [];
  const scanner = new Scanner(
    { delimiter: ',', quote: '"', trim: false },
    {
      add: (cells, line) => rows.push({ cells: [...cells], line }),
      reject(error) {
        throw error;
      },
    },
  );
  for (let offset = 0, turn = 0; offset < text.length; turn++)
    scanner.push(text.slice(offset, (offset += sizes[turn % sizes.length])), false);
  scanner.push('', true);
  return rows;
}

const createTextArbitrary = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
const cell = fc.oneof(
  createTextArbitrary('a', 'é', ' ', ';'),
  createTextArbitrary('a', ',', '""', '\n', '\r\n', '\r', ' ').map((text) => `"${text}"`),
);
const row = fc.tuple(fc.array(cell, { minLength: 2, maxLength: 4 }), fc.constantFrom('\n', '\r\n', '\r'));
const oracle = (text) => parse(text, { relax_column_count: true, record_delimiter: ['\r\n', '\n', '\r'] });

test('splits rows as csv-parse does and counts their lines, wherever the chunks end', () => {
  const property = fc.property(fc.array(row), fc.boolean(), chunkSizes, (rows, ended, sizes) => {
    const texts = rows.map(
      ([cells, ending], offset) => cells.join() + (ended || offset < rows.length - 1 ? ending : ''),
    );
    const scanned = scan(texts.join(''), sizes);
    expect(scanned.map(({ cells }) => cells)).toEqual(oracle(texts.join('')));
    expect(scanned.map(({ line }) => line)).toEqual(
      texts.map(
        (_, offset) =>
          texts
            .slice(0, offset)
            .join('')
            .split(/\r\n?|\n/).length,
      ),
    );
  });
  return fc.assert(property, createSeededParameters(500));
});

test('agrees with csv-parse on arbitrary text, but for a quote inside an unquoted value', () => {
  const text = fc.string({ unit: fc.constantFrom('a', ',', '"', '\n', '\r'), maxLength: 12 });
  const property = fc.property(text, chunkSizes, (input, sizes) => {
    let expected;
    try {
      expected = oracle(input);
    } catch (error) {
      if (error.code !== 'INVALID_OPENING_QUOTE') expect(() => scan(input, sizes)).toThrow(DataError);
      return;
    }
    expect(scan(input, sizes).map(({ cells }) => cells)).toEqual(expected);
  });
  return fc.assert(property, createSeededParameters(1500));
});
