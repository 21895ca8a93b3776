import { type ReactNode, useSyncExternalStore } from 'react';
import { formatAge, formatLocalTime } from './format.ts';

type Instant = string | number;

const listeners = new Set<() => void>();
setInterval(() => document.hidden || listeners.forEach((listener) => listener()), 1000);

function subscribeToClock(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function Timestamp({ value, children }: { value: Instant; children: ReactNode }): ReactNode {
  const utc = new Date(value).toISOString();
  return (
    <time dateTime={utc} title={`${formatLocalTime(value)} local time\n${utc}`}>
      {children}
    </time>
  );
}

/** The time of day, with the date unless it is today's. */
export function Time({ value }: { value: Instant }): ReactNode {
  const text = formatLocalTime(value);
  return (
    <Timestamp value={value}>
      {text.slice(0, 10) === formatLocalTime(Date.now()).slice(0, 10) ? text.slice(11) : text}
    </Timestamp>
  );
}

export function RelativeTime({ value }: { value: Instant }): ReactNode {
  const text = useSyncExternalStore(subscribeToClock, () => formatAge(Date.now() - new Date(value).getTime()));
  return <Timestamp value={value}>{text}</Timestamp>;
}
