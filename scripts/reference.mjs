// Makes the reference pages and the editor's JSON Schema from the zod schemas. `npm run docs` writes them.
import { connections } from '@yardmaster/connectors';
import { createJsonSchema } from '@yardmaster/engine';
import { getFlagName, SETTINGS, getVariableName } from '@yardmaster/node/supervisor';
import { describeFunctions } from '@yardmaster/profile';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { z } from 'zod';

const root = new URL('../', import.meta.url);
const schema = createJsonSchema('profile');
const { agent, read, steps, write, responses } = schema.properties;
const PAGE_BY_OPTION = { agent: 'agents', read: 'formats', write: 'formats', steps: 'steps', responses: 'responses' };
const TYPE_LABELS = { string: 'text', integer: 'whole number', boolean: '`true`, `false`', null: '`null`' };

const formatCode = (value) => `\`${typeof value === 'string' && value.trim() ? value : JSON.stringify(value)}\``;
const getAlternatives = (node) => (node.anyOf ?? node.oneOf)?.flatMap(getAlternatives) ?? [node];
const formatTable = (head, rows) =>
  [head, head.map(() => '-'), ...rows]
    .map((row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

function formatType(node) {
  const words = getAlternatives(node).map((alternative) => {
    if ('const' in alternative) return formatCode(alternative.const);
    if (alternative.enum) return alternative.enum.map(formatCode).join(', ');
    if (alternative.type === 'array')
      return alternative.items?.type && alternative.items.type !== 'object'
        ? `list of ${formatType(alternative.items)}`
        : 'list';
    if (alternative.type === 'object') return 'keys';
    if (alternative.pattern?.includes('ms|s|m|h')) return 'duration';
    const [type = 'any'] = [alternative.type].flat();
    return TYPE_LABELS[type] ?? type;
  });
  return [...new Set(words)].join(' or ');
}

/** Returns one row for each option, followed by the rows of its nested options. */
function getOptionRows(node, prefix = '', skipped = []) {
  return getAlternatives(node).flatMap((alternative) => {
    if (alternative.items) return getOptionRows(alternative.items, prefix.replace(/\.?$/, '[].'));
    const named =
      alternative.additionalProperties instanceof Object
        ? getOptionRows(alternative.additionalProperties, `${prefix}NAME.`)
        : [];
    const own = Object.entries(alternative.properties ?? {}).filter(([key]) => !skipped.includes(key));
    return own
      .flatMap(([key, option]) => {
        const page = node === schema && PAGE_BY_OPTION[key];
        const isTrivial = option.default === undefined || /^(\{\}|\[\])$/.test(JSON.stringify(option.default));
        const fallback = alternative.required?.includes(key) ? 'required' : isTrivial ? '' : formatCode(option.default);
        const meaning = (option.description ?? '') + (page ? ` See [${page}](${page}.md).` : '');
        return [
          [formatCode(prefix + key), formatType(option), fallback, meaning],
          ...(page ? [] : getOptionRows(option, `${prefix}${key}.`)),
        ];
      })
      .concat(named);
  });
}

function formatOptions(node, skipped) {
  const rows = [...new Map(getOptionRows(node, '', skipped).map((row) => [row.join(), row])).values()];
  return rows.length > 0 ? formatTable(['option', 'type', 'default', 'meaning'], rows) : 'No options.';
}

/** A connector that can name a connection has two shapes. The second adds only that option. */
function formatConnectorSections(shapes) {
  const getShapeType = (shape) => shape.properties.type.const;
  return [...new Set(shapes.map(getShapeType))].map((type) => {
    const [inline, named] = shapes.filter((shape) => getShapeType(shape) === type);
    const properties = { ...inline.properties, ...(named && { connection: named.properties.connection }) };
    return `## ${type}\n\n${inline.properties.type.description}\n\n${formatOptions({ ...inline, properties }, ['type'])}`;
  });
}

function formatFormatSections() {
  return read.anyOf.map((reading, index) => {
    const { const: name, description } = reading.properties.format;
    const sides = `### Reading ${name}\n\n${formatOptions(reading, ['format'])}\n\n### Writing ${name}`;
    return `## ${name}\n\n${description}\n\n${sides}\n\n${formatOptions(write.anyOf[index], ['format'])}`;
  });
}

function formatStepSections() {
  return getAlternatives(steps.items).flatMap(({ properties = {} }) =>
    Object.entries(properties).map(([name, step]) => {
      const options = getOptionRows(step).length > 0 ? `\n\n${formatOptions(step)}` : '';
      return `## ${name}\n\n${step.description ?? ''}${options}`;
    }),
  );
}

function formatFunctionSections() {
  const titles = { helper: 'Helpers', function: "JavaScript's functions", method: 'Methods' };
  return Object.entries(titles).map(([kind, title]) => {
    const entries = describeFunctions().filter((entry) => entry.kind === kind);
    return `## ${title}\n\n${formatTable(
      ['call', 'gives'],
      entries.map(({ signature, description }) => [formatCode(signature), description]),
    )}`;
  });
}

function formatConnectionSections() {
  return connections.map(({ type, description, options }) => {
    const described = z.toJSONSchema(options, { io: 'input', unrepresentable: 'any' });
    return `## ${type}\n\n${description}\n\n${formatOptions(described)}`;
  });
}

const SETTINGS_OPENING = `A flag overrides the environment, which overrides the file: \`--config\`, or \`conf/yardmaster.yaml\` if
it exists. The setting \`httpPort\` is \`${getFlagName('httpPort')}\` as a flag and \`${getVariableName('httpPort')}\` as a variable. A duration is
written as \`500ms\`, \`3s\` or \`10m\`. [Running a cluster](../operations/cluster.md) shows them at work.`;

function formatSettingsTable() {
  const rows = Object.entries(SETTINGS).map(([name, { kind, choices, role = 'both', description, ...spec }]) => [
    formatCode(name),
    choices?.map(formatCode).join(', ') ?? kind,
    spec.default ? formatCode(spec.default) : '',
    role,
    description,
  ]);
  return formatTable(['setting', 'type', 'default', 'nodes', 'meaning'], rows);
}

function formatSettingsFile() {
  const entries = Object.entries(SETTINGS).map(([name, { role, description, ...spec }]) => {
    const meaning = description.replaceAll('`', '') + (role ? ` For ${role}s.` : '');
    return `# ${meaning}\n# ${name}: ${spec.default ?? ''}`.trim();
  });
  return ['# Every setting, with its default. Variables and flags override this file.', ...entries].join('\n\n');
}

/** The generated files, by their paths from the repository's root. */
export async function generateReferenceFiles() {
  const note = '<!-- Made by `npm run docs` from the schemas. Change those, not this page. -->';
  const page = (title, opening, sections) => [note, `# ${title}`, opening, ...sections].join('\n\n');
  const files = {
    'docs/reference/profile.md': page('Profile', 'The keys of a [profile](../profiles/profiles.md).', [
      formatOptions(schema),
    ]),
    'docs/reference/agents.md': page(
      'Agents',
      'The options of `agent`, by `type`.',
      formatConnectorSections(agent.anyOf),
    ),
    'docs/reference/formats.md': page(
      'Formats',
      'The options of `read` and `write`, by `format`.',
      formatFormatSections(),
    ),
    'docs/reference/steps.md': page('Steps', 'Each entry of `steps` has one of these keys.', formatStepSections()),
    'docs/reference/functions.md': page('Functions', 'All that an expression can call.', formatFunctionSections()),
    'docs/reference/responses.md': page(
      'Responses',
      'The options of a response, by `type`.',
      formatConnectorSections(responses.items.anyOf),
    ),
    'docs/reference/connections.md': page(
      'Connections',
      'The `options` of a saved connection, by `type`.',
      formatConnectionSections(),
    ),
    'docs/reference/settings.md': page('Settings', SETTINGS_OPENING, [formatSettingsTable()]),
    'conf/yardmaster.yaml': formatSettingsFile(),
    'conf/profile.schema.json': JSON.stringify(schema),
  };
  const style = await resolveConfig(fileURLToPath(import.meta.url));
  for (const [filepath, text] of Object.entries(files)) files[filepath] = await format(text, { ...style, filepath });
  return files;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of Object.entries(await generateReferenceFiles())) {
    const file = fileURLToPath(new URL(path, root));
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  }
}
