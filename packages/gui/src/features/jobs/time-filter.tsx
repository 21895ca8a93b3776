import { NativeSelect, TextInput } from '@mantine/core';
import type { JobFilter } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { formatLocalTime } from '../../components/format.ts';

interface Period {
  /** Relative to the current time, so that a bookmark stays valid. */
  within?: string;
  from?: string;
  to?: string;
}

const RELATIVE_RANGES = [
  { value: '15m', label: 'Last 15 minutes', minutes: 15 },
  { value: '1h', label: 'Last hour', minutes: 60 },
  { value: '24h', label: 'Last 24 hours', minutes: 24 * 60 },
  { value: '7d', label: 'Last 7 days', minutes: 7 * 24 * 60 },
];
const CHOICES = [
  { value: '', label: 'Any time' },
  ...RELATIVE_RANGES.map(({ value, label }) => ({ value, label })),
  { value: 'between', label: 'Between…' },
];

export function resolveRelativeRange({ within }: Period): Pick<JobFilter, 'from'> {
  const span = RELATIVE_RANGES.find(({ value }) => value === within);
  return span ? { from: new Date(Date.now() - span.minutes * 60_000).toISOString() } : {};
}

function DateTimeInput({
  label,
  value,
  onChange,
}: {
  label: string;
  value?: string;
  onChange: (time: string) => void;
}): ReactNode {
  const isValid = value && !Number.isNaN(Date.parse(value));
  return (
    <TextInput
      size="xs"
      type="datetime-local"
      aria-label={label}
      max="9999-12-31T23:59"
      defaultValue={isValid ? formatLocalTime(value).slice(0, 16).replace(' ', 'T') : ''}
      onChange={({ target }) => onChange(target.value && new Date(target.value).toISOString())}
    />
  );
}

export function TimeFilter({ value, onChange }: { value: Period; onChange: (change: Period) => void }): ReactNode {
  const choice = value.from || value.to ? 'between' : (value.within ?? '');
  return (
    <>
      <NativeSelect
        size="xs"
        aria-label="Time"
        data={CHOICES}
        value={choice}
        onChange={({ target }) => onChange({ within: target.value, from: '', to: '' })}
      />
      {choice === 'between' && (
        <>
          <DateTimeInput label="From" value={value.from} onChange={(from) => onChange({ within: 'between', from })} />
          <DateTimeInput label="Until" value={value.to} onChange={(to) => onChange({ within: 'between', to })} />
        </>
      )}
    </>
  );
}
