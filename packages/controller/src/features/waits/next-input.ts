import type { Json, TaskCondition } from '@yardmaster/protocol';
import type { Wait } from '@yardmaster/store';

/** A JSON object. Members given as bytes are JSON already, and go in as they are, so that no number is rounded. */
export function encodeJsonObject(members: Record<string, Json | Uint8Array>): Uint8Array {
  const parts = Object.entries(members).flatMap(([name, value], index) => [
    Buffer.from(`${index === 0 ? '{' : ','}"${name}":`),
    value instanceof Uint8Array ? value : Buffer.from(JSON.stringify(value)),
  ]);
  return Buffer.concat([...parts, Buffer.from('}')]);
}

/** What the next profile sees as `task`. */
export function toTaskJson({ id, terms, assignee, createdAt, dueAt, escalatedAt, endedAt, endedBy }: Wait): Json {
  const formatTime = (ms: number | null): string | null => (ms === null ? null : new Date(ms).toISOString());
  return {
    id,
    title: (terms as TaskCondition).title,
    assignee,
    createdAt: formatTime(createdAt),
    dueAt: formatTime(dueAt),
    escalated: escalatedAt !== null,
    completedAt: formatTime(endedAt),
    completedBy: endedBy,
  };
}
