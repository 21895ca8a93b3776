import { gzip } from './archive/gzip.ts';
import { zip } from './archive/zip.ts';
import { csv } from './csv/csv.ts';
import { edifact } from './edifact/edifact.ts';
import { fixed } from './fixed/fixed.ts';
import type { Format, Wrapper } from './format.ts';
import { json } from './json/json.ts';
import { jsonl } from './jsonl/jsonl.ts';
import { text } from './text/text.ts';
import { x12 } from './x12/x12.ts';
import { xlsx } from './xlsx/xlsx.ts';
import { xml } from './xml/xml.ts';

export const formats: Format[] = [csv, edifact, fixed, json, jsonl, text, x12, xlsx, xml];

export const wrappers: readonly Wrapper[] = [gzip, zip];
