import { posix } from 'node:path';
import type { ZipEntry } from '../archive/zip-reader.ts';
import { DataError, quoteValue } from '../data-error.ts';
import { normalizeName } from '../table/header-row.ts';
import { RichText } from './cell-text.ts';
import { parseDisplay, type DateSystem, type Display } from './number-formats.ts';
import { readPart } from './part.ts';
import { parseRange } from './references.ts';

/** One worksheet, with all that its cells refer to. */
export interface Worksheet {
  name: string;
  entry: ZipEntry;
  dateSystem: DateSystem;
  sharedStrings: string[];
  /** By the index of a cell's style. */
  displays: (Display | undefined)[];
  /** The numbers of the rows that the sheet's tables declare as their totals rows. */
  totalRows: Set<number>;
}

interface Relationship {
  id: string;
  /** The last word of the type, which transitional and strict workbooks share. */
  type: string;
  path: string;
}

export async function findWorksheet(entries: ZipEntry[], selector: string | number | undefined): Promise<Worksheet> {
  const parts = new Map(entries.map((entry) => [entry.path.toLowerCase(), entry]));
  const getPart = (path: string): ZipEntry => {
    const entry = parts.get(path.toLowerCase());
    if (entry) return entry;
    throw new DataError(`the input is a zip archive but no whole xlsx workbook: it lacks ${quoteValue(path)}`);
  };

  const root = await readRelationships(getPart('_rels/.rels'), '');
  const path = root.find(({ type }) => type === 'officeDocument')?.path ?? 'xl/workbook.xml';
  if (path.endsWith('.bin')) throw new DataError('the input is a binary workbook (xlsb); save it as xlsx');
  const directory = posix.dirname(path);
  const related = await readRelationships(
    getPart(posix.join(directory, '_rels', `${posix.basename(path)}.rels`)),
    directory,
  );
  const worksheets = new Map(related.filter(({ type }) => type === 'worksheet').map(({ id, path }) => [id, path]));

  let dateSystem: DateSystem = 1900;
  const sheets: Sheet[] = [];
  await readPart(getPart(path), {
    open(name, attributes) {
      if (name === 'workbookPr' && /^(1|true)$/.test(attributes.date1904 ?? '')) dateSystem = 1904;
      if (name !== 'sheet') return;
      const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
      const path = worksheets.get(id ?? '');
      if (path)
        sheets.push({ name: attributes.name ?? '', path, visible: (attributes.state ?? 'visible') === 'visible' });
    },
  });

  const sheet = selectSheet(sheets, selector);
  const strings = related.find(({ type }) => type === 'sharedStrings');
  const styles = related.find(({ type }) => type === 'styles');
  return {
    name: sheet.name,
    entry: getPart(sheet.path),
    dateSystem,
    sharedStrings:
      strings && parts.has(strings.path.toLowerCase()) ? await readSharedStrings(getPart(strings.path)) : [],
    displays: styles ? await readDisplays(getPart(styles.path)) : [],
    totalRows: await readTotalRows(parts, sheet.path),
  };
}

/** `parts` are the workbook's entries by their path in lower case. */
async function readTotalRows(parts: Map<string, ZipEntry>, sheetPath: string): Promise<Set<number>> {
  const totalRows = new Set<number>();
  const directory = posix.dirname(sheetPath);
  const index = parts.get(posix.join(directory, '_rels', `${posix.basename(sheetPath)}.rels`).toLowerCase());
  const relationships = index ? await readRelationships(index, directory) : [];
  const tables = relationships.filter(({ type }) => type === 'table').map(({ path }) => parts.get(path.toLowerCase()));
  for (const table of new Set(tables)) {
    if (!table) continue;
    await readPart(table, {
      open(name, { ref = '', totalsRowCount }) {
        const range = name === 'table' && Number(totalsRowCount) > 0 ? parseRange(ref) : undefined;
        if (range) totalRows.add(range.lastRow);
      },
    });
  }
  return totalRows;
}

interface Sheet {
  name: string;
  path: string;
  visible: boolean;
}

function selectSheet(sheets: Sheet[], selector: string | number | undefined): Sheet {
  if (sheets.length === 0) throw new DataError('the input has no worksheet');
  if (selector === undefined) return sheets.find(({ visible }) => visible) ?? sheets[0]!;
  // YAML parses the name 2027 as a number.
  const sheet =
    sheets.find(({ name }) => name === String(selector)) ??
    sheets.find(({ name }) => normalizeName(name) === normalizeName(String(selector))) ??
    (typeof selector === 'number' ? sheets[selector - 1] : undefined);
  if (sheet) return sheet;
  const names = sheets.slice(0, 20).map(({ name }) => quoteValue(name));
  throw new DataError(`there is no sheet ${quoteValue(String(selector))}; the workbook has ${names.join(', ')}`);
}

async function readRelationships(entry: ZipEntry, directory: string): Promise<Relationship[]> {
  const relationships: Relationship[] = [];
  await readPart(entry, {
    open(name, { Id: id = '', Type: type = '', Target: target = '' }) {
      if (name !== 'Relationship') return;
      const path = posix.resolve('/', directory, target.replaceAll('\\', '/')).slice(1);
      relationships.push({ id, type: posix.basename(type), path });
    },
  });
  return relationships;
}

async function readSharedStrings(entry: ZipEntry): Promise<string[]> {
  const strings: string[] = [];
  const rich = new RichText();
  await readPart(entry, {
    open: (name) => rich.open(name),
    text: (text) => rich.text(text),
    close: (name) => (name === 'si' ? strings.push(rich.takeText()) : rich.close(name)),
  });
  return strings;
}

async function readDisplays(entry: ZipEntry): Promise<(Display | undefined)[]> {
  const codes = new Map<number, string | undefined>();
  const formatIds: number[] = [];
  let section: string | undefined;
  await readPart(entry, {
    open(name, { numFmtId = '0', formatCode }) {
      if (name === 'numFmts' || name === 'cellXfs') section = name;
      else if (name === 'numFmt' && section === 'numFmts') codes.set(Number(numFmtId), formatCode);
      else if (name === 'xf' && section === 'cellXfs') formatIds.push(Number(numFmtId));
    },
    close(name) {
      if (name === section) section = undefined;
    },
  });
  return formatIds.map((id) => parseDisplay(id, codes.get(id)));
}
