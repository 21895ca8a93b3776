/** The entries of an array or object; undefined for a scalar. */
export function getMembers(value: unknown): [key: string | number, value: unknown][] | undefined {
  if (Array.isArray(value)) return [...value.entries()];
  if (typeof value === 'object' && value !== null) return Object.entries(value);
  return undefined;
}

export type Path = (string | number)[];

/** The expression that reads the field at `path`: `record.customer['post code']`. */
export function buildFieldExpression(path: Path): string {
  const steps = path.map((key) => {
    if (typeof key === 'number') return `[${key}]`;
    if (/^[\p{L}_$][\p{L}\d_$]*$/u.test(key)) return `.${key}`;
    // Unquoted YAML ends a value at ` #` and starts a mapping at `: `.
    const escaped = JSON.stringify(key).slice(1, -1).replaceAll("'", "\\'");
    return `['${escaped.replaceAll(' #', ' \\x23').replaceAll(': ', '\\x3a ')}']`;
  });
  return `record${steps.join('')}`;
}
