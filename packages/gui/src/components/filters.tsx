import { NativeSelect, TextInput } from '@mantine/core';
import { useDebouncedCallback } from '@mantine/hooks';
import type { OperationKey } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { useSearchParams } from 'react-router';
import type { Query } from '../api/request.ts';

type Filters<Key extends string> = Partial<Record<Key, string>>;

/** Filters are stored in the URL, so that a view can be bookmarked and shared. */
export function useFilters<Key extends string>(
  keys: readonly Key[],
): [Filters<Key>, (updateFilters: Filters<Key>) => void] {
  const [params, setParams] = useSearchParams();
  const entries = keys.filter((key) => params.get(key)).map((key) => [key, params.get(key)]);
  function updateFilters(changes: Filters<Key>): void {
    // The router's `params` can be stale immediately after a change.
    const next = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries<string | undefined>(changes)) {
      if (value) next.set(key, value);
      else next.delete(key);
    }
    setParams(next, { replace: true, preventScrollReset: true });
  }
  return [Object.fromEntries(entries) as Filters<Key>, updateFilters];
}

/** `useFilters` for query parameters of the operation `Key`. The API validates their values. */
export function useQueryFilters<Key extends OperationKey>(
  names: (keyof Query<Key> & string)[],
): [Query<Key>, (changes: Filters<keyof Query<Key> & string>) => void] {
  const [filters, updateFilters] = useFilters(names);
  return [filters as Query<Key>, updateFilters];
}

interface FilterProps {
  label: string;
  value?: string;
  onChange: (value: string) => void;
}

export function ChoiceFilter({ label, value = '', onChange, choices }: FilterProps & { choices: string[] }): ReactNode {
  const all = [...new Set([...choices, value])].filter(Boolean).map((choice) => ({ value: choice, label: choice }));
  return (
    <NativeSelect
      size="xs"
      maw={190}
      aria-label={label}
      data={[{ value: '', label: `Any ${label.toLowerCase()}` }, ...all]}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

export function TextFilter({ label, value = '', onChange }: FilterProps): ReactNode {
  const [inputText, setInputText] = useState<string>();
  const [previousValue, setPreviousValue] = useState(value);
  if (previousValue !== value) {
    setPreviousValue(value);
    if (inputText?.trim() === value) setInputText(inputText === value ? undefined : inputText);
    else if (document.activeElement?.ariaLabel !== label) setInputText(undefined);
  }
  const debouncedOnChange = useDebouncedCallback((text: string) => onChange(text.trim()), 300);
  return (
    <TextInput
      size="xs"
      w={220}
      aria-label={label}
      placeholder={label}
      value={inputText ?? value}
      onChange={({ target }) => {
        setInputText(target.value);
        debouncedOnChange(target.value);
      }}
    />
  );
}
