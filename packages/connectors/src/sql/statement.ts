import type { Driver } from './driver.ts';

/** Replaces each `:name` in `text` with a placeholder. `names` has the name of each placeholder, in order. */
export function compileNamedStatement(text: string, driver: Driver): { sql: string; names: string[] } {
  const names: string[] = [];
  const token = new RegExp(`${driver.opaqueTokenPattern.source}|::+|:(?<name>[\\p{L}_][\\p{L}\\d_]*)`, 'gu');
  const sql = text.replace(token, (match, ...rest: unknown[]) => {
    const { name } = rest.at(-1) as { name?: string };
    return name === undefined ? match : driver.placeholder(names.push(name));
  });
  return { sql, names };
}
