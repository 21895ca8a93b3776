import { Button } from '@mantine/core';
import { type ReactNode, useState } from 'react';

export interface Paging {
  /** The cursor of the current page. Undefined on the first page. */
  cursor?: string;
  back(): void;
  forward(next: string): void;
}

/** Returns to the first page whenever the key `list` changes. */
export function usePaging(list = ''): Paging {
  const [history, setHistory] = useState({ list, cursors: [] as string[] });
  if (history.list !== list) setHistory({ list, cursors: [] });
  const cursors = history.list === list ? history.cursors : [];
  return {
    cursor: cursors.at(-1),
    back: () => setHistory({ list, cursors: cursors.slice(0, -1) }),
    forward: (next) => next !== cursors.at(-1) && setHistory({ list, cursors: [...cursors, next] }),
  };
}

interface PagerProps {
  paging: Paging;
  next: string | null;
  labels?: [back: string, forward: string];
  children?: ReactNode;
}

export function Pager({ paging, next, labels = ['Newer', 'Older'], children }: PagerProps): ReactNode {
  if (!paging.cursor && !next) return null;
  return (
    <div className="panel-foot pager">
      <span>{children}</span>
      <div className="actions">
        <Button size="compact-xs" disabled={!paging.cursor} onClick={() => paging.back()}>
          {labels[0]}
        </Button>
        <Button size="compact-xs" disabled={!next} onClick={() => paging.forward(next!)}>
          {labels[1]}
        </Button>
      </div>
    </div>
  );
}
