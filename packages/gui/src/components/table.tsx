import { VisuallyHidden } from '@mantine/core';
import type { MouseEvent, ReactNode } from 'react';
import { useNavigate } from 'react-router';

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** `fill` and `wrap` take the remaining width; `fill` truncates its text. `end` right-aligns numbers and buttons. */
  layout?: 'fill' | 'wrap' | 'end';
  /** Keeps a live list from shifting as its rows change. */
  minWidth?: number;
  /** Hidden on a narrow screen. */
  minor?: boolean;
  /** The title is for screen readers only. */
  untitled?: boolean;
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey: (row: Row, index: number) => string | number;
  /** The URL that a row click opens. Keyboard users also need a real link in one of its cells. */
  link?: (row: Row) => string;
  isCurrent?: (row: Row) => boolean;
  /** Shown in place of a table without rows. */
  empty?: ReactNode;
}

export function Table<Row>({ label, rows, columns, rowKey, link, isCurrent, empty }: TableProps<Row>): ReactNode {
  const navigate = useNavigate();
  if (rows.length === 0 && empty) return empty;
  const visibleColumns = columns.filter((column) => column !== false);

  function handleRowClick(event: MouseEvent, to: string): void {
    const target = event.target as Element;
    // React also bubbles clicks up from dialogs that a cell has opened.
    if (!event.currentTarget.contains(target) || target.closest('a, button, label, input')) return;
    if (!getSelection()?.toString()) void navigate(to);
  }

  return (
    <div className="table-frame" role="group" aria-label={label} tabIndex={0}>
      <table className="table" aria-label={label}>
        <thead>
          <tr>
            {visibleColumns.map(({ title, layout, minor, untitled, minWidth }) => (
              <th key={title} scope="col" style={{ minWidth }} data-layout={layout} data-minor={minor}>
                {untitled ? <VisuallyHidden>{title}</VisuallyHidden> : title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr
              key={rowKey(row, index)}
              data-link={link && true}
              aria-current={isCurrent?.(row)}
              onClick={link && ((event) => handleRowClick(event, link(row)))}
            >
              {visibleColumns.map(({ title, cell, layout, minor }) => (
                <td key={title} data-layout={layout} data-minor={minor}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
