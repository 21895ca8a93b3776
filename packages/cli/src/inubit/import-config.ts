import { writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { explainFileError } from '../file-error.ts';
import { sanitizeTerminalText } from '../remote/text.ts';
import { convertProperties, type PropertyConversion } from './convert-properties.ts';
import { readProperties } from './read-properties.ts';

const MAX_QUOTED_LENGTH = 80;

const HEADING = `# From an INUBIT cluster manager's configuration. Nodes on several machines also need
# "database", "secret" and "host", which that file does not define.`;

const toSingleLine = (text: string): string => sanitizeTerminalText(text).replace(/\s+/g, ' ');

function formatWarning(conversion: PropertyConversion): string | undefined {
  const element = `<${conversion.name}>${conversion.text && ` ${JSON.stringify(conversion.text.slice(0, MAX_QUOTED_LENGTH))}`}`;
  if (conversion.skipReason !== undefined)
    return toSingleLine(`${element} is not carried over: ${conversion.skipReason}`);
  return conversion.warning && toSingleLine(`check ${conversion.setting}: ${conversion.warning}`);
}

function formatSettingsFile(conversions: PropertyConversion[]): string {
  // An element may be repeated with the same value.
  const blocks = new Set<string>();
  for (const conversion of conversions) {
    const warning = formatWarning(conversion);
    const comment = warning ? `# ${warning}\n` : '';
    if (conversion.skipReason !== undefined) {
      blocks.add(comment);
      continue;
    }
    const { setting, value } = conversion;
    if (setting.startsWith('multicast')) blocks.add('multicast: true\n');
    blocks.add(comment + stringify({ [setting]: /^-?\d+$/.test(value) ? Number(value) : value }, { lineWidth: 0 }));
  }
  return `${HEADING}\n\n${[...blocks].join('')}`;
}

export async function importConfig(file: string, output: string | undefined): Promise<void> {
  const conversions = convertProperties(await readProperties(file));
  for (const conversion of conversions) {
    const warning = formatWarning(conversion);
    if (warning) console.error(`${file}:${conversion.line}: ${warning}`);
  }
  const convertedCount = conversions.filter(({ skipReason }) => skipReason === undefined).length;
  if (convertedCount === 0) throw new Error(`${file} has nothing that can be carried over`);
  const text = formatSettingsFile(conversions);
  if (output === undefined) process.stdout.write(text);
  else await writeFile(output, text, { flag: 'wx' }).catch(explainFileError(output));
  console.error(`Carried over ${convertedCount} of ${conversions.length} elements${output ? ` into ${output}` : ''}.`);
}
