import { Button } from '@mantine/core';
import { diffLines } from 'diff';
import { type ReactNode, useEffect, useMemo, useRef, useState } from 'react';
import { formatCountWithNoun } from '../components/format.ts';
import './data.css';

const PAGE_LINES = 500;

/** Scrolls only `container`, not the page. */
function scrollTo(container: HTMLElement | null, selector: string): void {
  const line = container?.querySelector(selector)?.parentElement;
  if (container && line) container.scrollTo({ top: line.offsetTop - container.clientHeight / 2 });
}

function splitLines(text: string): string[] {
  return text.replace(/(\r\n|\r|\n)$/, '').split(/\r\n|\r|\n/);
}

interface TextViewerProps {
  label: string;
  text: string;
  /** The number of the first line of `text`. Null if unknown, which disables numbering and highlighting. */
  firstLine?: number | null;
  /** The number of the line to highlight and scroll to. */
  highlightedLine?: number;
}

/** Numbered lines of text, rendered incrementally around `highlightedLine`. */
export function TextViewer({ label, text, firstLine = 1, highlightedLine }: TextViewerProps): ReactNode {
  const lines = useMemo(() => splitLines(text), [text]);
  const [contextLineCount, setContextLineCount] = useState(PAGE_LINES);
  const container = useRef<HTMLDivElement>(null);
  const highlightedIndex = firstLine === null || highlightedLine === undefined ? -1 : highlightedLine - firstLine;
  const centre = highlightedIndex in lines ? highlightedIndex : 0;
  const [from, to] = [Math.max(centre - contextLineCount, 0), Math.min(centre + contextLineCount, lines.length)];

  useEffect(() => scrollTo(container.current, 'mark'), [highlightedLine, text]);

  const renderMoreButton = (hiddenCount: number, direction: string): ReactNode =>
    hiddenCount > 0 && (
      <Button size="compact-xs" ml={52} my={4} onClick={() => setContextLineCount(contextLineCount * 3)}>
        Show more of the {formatCountWithNoun(hiddenCount, 'line')} {direction}
      </Button>
    );

  return (
    <div className="lines" ref={container} role="group" aria-label={label} tabIndex={0}>
      {renderMoreButton(from, 'above')}
      {lines.slice(from, to).map((line, index) => {
        const isHighlighted = from + index === highlightedIndex;
        return (
          <div
            key={from + index}
            className="line"
            data-number={firstLine && firstLine + from + index}
            data-severity={isHighlighted ? 'error' : undefined}
          >
            {isHighlighted ? <mark>{line}</mark> : <span>{line}</span>}
          </div>
        );
      })}
      {renderMoreButton(lines.length - to, 'below')}
    </div>
  );
}

export function Diff({ label, before, after }: { label: string; before: string; after: string }): ReactNode {
  const changes = useMemo(
    () =>
      // Two large texts with little in common would take minutes to compare.
      diffLines(before, after, { timeout: 1000 }) ?? [
        { value: before, added: false, removed: true },
        { value: after, added: true, removed: false },
      ],
    [before, after],
  );
  const container = useRef<HTMLDivElement>(null);
  useEffect(() => scrollTo(container.current, 'ins, del'), [changes]);
  let number = 0;
  return (
    <div className="lines" ref={container} role="group" aria-label={label} tabIndex={0}>
      {changes.flatMap(({ value, added, removed }, change) => {
        const [Text, severity] = added
          ? (['ins', 'success'] as const)
          : removed
            ? (['del', 'error'] as const)
            : (['span'] as const);
        return splitLines(value).map((line, index) => (
          <div
            key={`${change}.${index}`}
            className="line"
            data-number={removed ? '−' : `${added ? '+ ' : ''}${++number}`}
            data-severity={severity}
          >
            <Text>{line}</Text>
          </div>
        ));
      })}
    </div>
  );
}
