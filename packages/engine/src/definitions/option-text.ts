import type { Escape } from '@yardmaster/connectors';
import type { Json } from '@yardmaster/protocol';

/** The variables that a response's conditions may reference. Templates may also reference `secrets`. */
export const CONDITION_NAMES = ['record', 'records', 'input', 'job', 'vars', 'responses'];
export const ORDER_BY_NAMES = ['input', 'vars'];
export const TEMPLATE_NAMES = [...CONDITION_NAMES, 'secrets'];

const SECRET_OR_ESCAPE = /\$\$\{|\$\{\s*secrets(?:\.([\w-]+)|\[['"]([^'"]+)['"]\])\s*\}/g;

/** Substitutes secrets in an option that accepts no data. Runs no user code. As in a template, `$${` escapes `${`. */
export function substituteSecrets(text: string, getSecret: (name: string) => string): string {
  return text.replace(SECRET_OR_ESCAPE, (match, name?: string, quotedName?: string) =>
    match === '$${' ? '${' : getSecret(name ?? quotedName!),
  );
}

export function hasDataPlaceholder(text: string): boolean {
  return text.replace(SECRET_OR_ESCAPE, ' ').includes('${');
}

export type OptionPath = readonly (string | number)[];

/** Returns every string in `value` that contains `${`, at any depth, with its path. */
export function findTemplates(value: Json | undefined, path: OptionPath = []): [OptionPath, string][] {
  return [...findStrings(value, path)].filter(([, text]) => text.includes('${'));
}

export function* findStrings(value: Json | undefined, path: OptionPath): Iterable<[OptionPath, string]> {
  if (typeof value === 'string') yield [path, value];
  if (!(value instanceof Object)) return;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    yield* findStrings(member, [...path, key]);
  }
}

/**
 * Returns the escape function for `path`, or `undefined` if it accepts no data. List items match the list's pattern.
 */
export function findEscape(templates: Readonly<Record<string, Escape>>, path: OptionPath): Escape | undefined {
  const matches = (pattern: string[], keys: OptionPath) =>
    pattern.length === keys.length && pattern.every((part, index) => part === '*' || part === keys[index]);
  const named = path.filter((key) => typeof key === 'string');
  return Object.entries(templates).find(([pattern]) =>
    [path, named].some((keys) => matches(pattern.split('.'), keys)),
  )?.[1];
}
