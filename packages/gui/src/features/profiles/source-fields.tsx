import type { ReactNode } from 'react';
import { buildFieldExpression, getMembers, type Path } from '../../data/values.ts';

const MAX_FIELDS = 100;

/** For an array, only the first item is traversed. */
function listLeafFields(value: unknown, path: Path): { path: Path; example: unknown }[] {
  const members = getMembers(value);
  if (!members) return [{ path, example: value }];
  return (Array.isArray(value) ? members.slice(0, 1) : members).flatMap(([key, member]) =>
    listLeafFields(member, [...path, key]),
  );
}

export function SourceFields({
  records,
  onPick,
}: {
  records: unknown[];
  onPick: (expression: string) => void;
}): ReactNode {
  if (!getMembers(records[0])) return null;
  return (
    <div className="source-fields" role="group" aria-label="Source fields">
      <span className="muted">Click a field to insert it:</span>
      {listLeafFields(records[0], [])
        .slice(0, MAX_FIELDS)
        .map(({ path, example }) => {
          const expression = buildFieldExpression(path);
          return (
            <button
              key={expression}
              type="button"
              title={`${expression} = ${JSON.stringify(example)}`}
              onClick={() => onPick(expression)}
            >
              {path.join('.')}
            </button>
          );
        })}
    </div>
  );
}
