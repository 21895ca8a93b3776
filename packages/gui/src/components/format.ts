const integerFormat = new Intl.NumberFormat('en');
const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export function formatCount(value: number): string {
  return integerFormat.format(value);
}

/** Three digits at most: `1.23K`. */
export function formatCompact(value: number): string {
  return compactFormat.format(value < 1 ? Number(value.toFixed(2)) : value);
}

export function formatCountWithNoun(value: number, noun: string): string {
  return `${formatCount(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.round(Math.max(ms, 0))} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const minutes = Math.round(seconds / 60);
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Formats `ms` in its largest unit: in the past if positive, in the future if negative. */
export function formatAge(ms: number): string {
  const seconds = Math.floor(Math.abs(ms) / 1000);
  if (seconds < 2) return 'just now';
  const units = [
    [86_400, 'd'],
    [3600, 'h'],
    [60, 'min'],
  ] as const;
  const [length, unit] = units.find(([length]) => seconds >= length) ?? [1, 's'];
  const text = `${Math.floor(seconds / length)} ${unit}`;
  return ms < 0 ? `in ${text}` : `${text} ago`;
}

/** `2027-01-31 14:05:09`, in the browser's time zone. */
export function formatLocalTime(time: string | number): string {
  const date = new Date(time);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}
