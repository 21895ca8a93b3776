import { Button } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { formatCount, formatCountWithNoun } from '../components/format.ts';
import { buildFieldExpression, getMembers, type Path } from './values.ts';
import './data.css';

const PAGE_SIZE = 100;
const MAX_COLUMNS = 200;

interface RecordsProps {
  label: string;
  records: unknown[];
  /** Renders each field name as a button that passes the field's expression to this callback. */
  onPick?: (expression: string) => void;
}

function Value({ value }: { value: unknown }): ReactNode {
  if (typeof value === 'string') return value;
  if (getMembers(value)) return <span className="muted">{JSON.stringify(value).slice(0, 200)}</span>;
  return <span className={typeof value === 'number' ? 'value-number' : 'value-keyword'}>{JSON.stringify(value)}</span>;
}

function FieldName({ path, onPick }: { path: Path } & Pick<RecordsProps, 'onPick'>): ReactNode {
  if (!onPick) return path.at(-1);
  const expression = buildFieldExpression(path);
  return (
    <button type="button" className="field-button" title={`Insert ${expression}`} onClick={() => onPick(expression)}>
      {path.at(-1)}
    </button>
  );
}

function usePaged<Item>(items: Item[]): [Item[], ReactNode] {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const moreButton = items.length > limit && (
    <Button size="compact-xs" m={6} onClick={() => setLimit(limit * 3)}>
      Show more ({formatCount(items.length - limit)} left)
    </Button>
  );
  return [items.slice(0, limit), moreButton];
}

export function RecordTable({ label, records, onPick }: RecordsProps): ReactNode {
  const [visibleRecords, moreButton] = usePaged(records);
  const rows = visibleRecords.map(
    (record) => new Map<string | number | null, unknown>(getMembers(record) ?? [[null, record]]),
  );
  const keys = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const columns = keys.slice(0, MAX_COLUMNS);
  return (
    <div className="records table-frame" role="group" aria-label={label} tabIndex={0}>
      <table className="table" aria-label={label}>
        <thead>
          <tr>
            {columns.map((key, index) => (
              <th key={index} scope="col">
                {key === null ? 'value' : <FieldName path={[key]} onPick={onPick} />}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map((key, column) => (
                <td key={column}>{row.has(key) && <Value value={row.get(key)} />}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {keys.length > MAX_COLUMNS && (
        <p className="panel-foot">The first {MAX_COLUMNS} columns. The tree has them all.</p>
      )}
      {moreButton}
    </div>
  );
}

interface TreeNodeProps extends Pick<RecordsProps, 'onPick'> {
  value: unknown;
  path: Path;
}

function Members({ value, path, onPick }: TreeNodeProps): ReactNode {
  const [members, moreButton] = usePaged(getMembers(value) ?? []);
  return (
    <>
      {members.map(([key, member]) => (
        <TreeNode
          key={key}
          // A button inside a summary is inaccessible to screen readers.
          name={getMembers(member) ? key : <FieldName path={[...path, key]} onPick={onPick} />}
          value={member}
          path={[...path, key]}
          onPick={onPick}
          startsOpen={path.length < 4 && (typeof key === 'string' || key < 2)}
        />
      ))}
      {moreButton}
    </>
  );
}

function TreeNode({
  name,
  startsOpen,
  ...nodeProps
}: TreeNodeProps & { name: ReactNode; startsOpen: boolean }): ReactNode {
  const [open, setOpen] = useState(startsOpen);
  const { value } = nodeProps;
  const members = getMembers(value);
  const key = <span className="tree-key">{name}</span>;
  if (!members) {
    return (
      <div className="prose">
        {key}: <Value value={typeof value === 'string' ? `"${value}"` : value} />
      </div>
    );
  }
  return (
    <details
      open={open}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>
        {key}{' '}
        <span className="muted">({formatCountWithNoun(members.length, Array.isArray(value) ? 'item' : 'field')})</span>
      </summary>
      <div className="tree-children">{open && <Members {...nodeProps} />}</div>
    </details>
  );
}

export function RecordTree({ label, records, onPick }: RecordsProps): ReactNode {
  const [visibleRecords, moreButton] = usePaged(records);
  const [first] = records;
  return (
    <div className="lines record-tree" role="group" aria-label={label} tabIndex={0}>
      {records.length === 1 && getMembers(first) ? (
        <Members value={first} path={[]} onPick={onPick} />
      ) : (
        visibleRecords.map((record, index) => (
          <TreeNode
            key={index}
            name={`record ${index + 1}`}
            value={record}
            path={[]}
            onPick={onPick}
            startsOpen={index < 3}
          />
        ))
      )}
      {moreButton}
    </div>
  );
}

/** A table for flat records, a tree for nested ones. */
export function getDefaultView(records: unknown[]): 'Table' | 'Tree' {
  return getMembers(records[0])?.some(([, value]) => getMembers(value)) ? 'Tree' : 'Table';
}
