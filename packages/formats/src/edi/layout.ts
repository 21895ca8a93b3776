import { z } from 'zod';
import type { Dialect } from './dialect.ts';
import { LayoutError, parseTemplate, type Template } from './template.ts';

/** The segments of a message or of a segment group, in the order in which they come. */
export interface Layout {
  entries: Entry[];
  byTag: Map<string, Entry[]>;
  /** The keys of the object that it describes. */
  names: Set<string>;
}

export interface Entry {
  /** For a group, the segment that starts it. */
  template: Template;
  group?: { name: string; list: boolean; layout: Layout };
  required: boolean;
  index: number;
  /** Adjacent entries with the same tag share a rank, and match in any order. */
  rank: number;
}

type Declaration = string | { [parseGroupEntry: string]: Declaration[] };

const declarationSchema: z.ZodType<Declaration, Declaration> = z.union([
  z.string(),
  z.record(
    z.string(),
    z.lazy(() => z.array(declarationSchema).min(1)),
  ),
]);

const recordKeys = ['type', 'control', 'interchange', 'group', 'segments', 'unmatched'];

/** The schema of the option `messages`, which reading and writing share. */
export function createMessagesSchema(
  dialect: Dialect,
): z.ZodType<Record<string, Declaration[]>, Record<string, Declaration[]>> {
  return z.record(
    z.string(),
    z.array(declarationSchema).superRefine((entries, context) => {
      try {
        compileLayout(entries, dialect, recordKeys);
      } catch (error) {
        if (!(error instanceof LayoutError)) throw error;
        context.addIssue({ code: 'custom', message: error.message });
      }
    }),
  );
}

export function compileLayouts(messages: Record<string, Declaration[]>, dialect: Dialect): Map<string, Layout> {
  return new Map(
    Object.entries(messages).map(([type, entries]) => [type, compileLayout(entries, dialect, recordKeys)]),
  );
}

function compileLayout(declarations: Declaration[], dialect: Dialect, reserved: string[]): Layout {
  const names = new Set(reserved);
  const layout: Layout = { entries: [], byTag: new Map(), names };
  for (const declaration of declarations) {
    const parsed =
      typeof declaration === 'string' ? parseSegmentEntry(declaration, dialect) : parseGroupEntry(declaration, dialect);
    const { tag, fields } = parsed.template;
    for (const { name } of parsed.group ? [parsed.group] : fields) {
      if (names.has(name)) throw new LayoutError(`the name "${name}" is taken; choose another`);
      names.add(name);
    }
    const previous = layout.entries.at(-1);
    const index = layout.entries.length;
    const entry = { ...parsed, index, rank: previous?.template.tag === tag ? previous.rank : index };
    layout.entries.push(entry);
    layout.byTag.set(tag, [...(layout.byTag.get(tag) ?? []), entry]);
  }
  return layout;
}

function parseSegmentEntry(source: string, dialect: Dialect): Omit<Entry, 'index' | 'rank'> {
  const template = parseTemplate(source, dialect.templateSeparator, dialect.segmentRules);
  if (dialect.envelopeTags.has(template.tag)) {
    throw new LayoutError(`${template.tag} is part of the envelope; leave it out`);
  }
  return { template, group: undefined, required: template.fields.some((field) => !field.optional) };
}

function parseGroupEntry(declaration: Record<string, Declaration[]>, dialect: Dialect): Omit<Entry, 'index' | 'rank'> {
  const [first, ...others] = Object.entries(declaration);
  const [, name, mark] = /^([A-Za-z]\w*)(\?|\[\])?$/.exec(first?.[0] ?? '') ?? [];
  if (!first || !name || others.length > 0) {
    throw new LayoutError(`"${Object.keys(declaration).join(', ')}" is not one group such as name, name? or name[]`);
  }
  const layout = compileLayout(first[1], dialect, []);
  const start = layout.entries[0]!;
  if (start.group) throw new LayoutError(`the group "${name}" must start with a segment`);
  return { template: start.template, group: { name, list: mark === '[]', layout }, required: mark === undefined };
}
