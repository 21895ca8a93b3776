import { diffLines } from 'diff';

/** Replaces the base's characters from offset `start` to `end` with `text`. */
interface Edit {
  start: number;
  end: number;
  text: string;
}

function computeEdits(base: string, changed: string): Edit[] {
  const changes = diffLines(base, changed, { timeout: 1000 });
  if (!changes) return [{ start: 0, end: base.length, text: changed }];
  const edits: Edit[] = [];
  let offset = 0;
  for (const { value, added, removed } of changes) {
    const next = added ? offset : offset + value.length;
    if (added || removed) {
      if (edits.at(-1)?.end !== offset) edits.push({ start: offset, end: offset, text: '' });
      const edit = edits.at(-1)!;
      edit.end = next;
      if (added) edit.text += value;
    }
    offset = next;
  }
  return edits;
}

/** Three-way merge. Returns undefined if `theirs` and `mine` change the same or adjacent lines differently. */
export function mergeEdits(base: string, theirs: string, mine: string): string | undefined {
  const edits = [...computeEdits(base, theirs), ...computeEdits(base, mine)].sort((a, b) => a.start - b.start);
  let merged = '';
  let last: Edit | undefined;
  for (const edit of edits) {
    if (last && edit.start <= last.end) {
      if (edit.start === last.start && edit.end === last.end && edit.text === last.text) continue;
      return undefined;
    }
    merged += base.slice(last?.end ?? 0, edit.start) + edit.text;
    last = edit;
  }
  return merged + base.slice(last?.end ?? 0);
}
