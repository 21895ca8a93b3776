import { Kbd, TextInput } from '@mantine/core';
import { useHotkeys } from '@mantine/hooks';
import { Search } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { useNavigate } from 'react-router';
import { withQuery } from '../components/links.tsx';

export function JobSearch(): ReactNode {
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  const focus = (): void => input.current?.focus();
  useHotkeys([
    ['/', focus],
    ['shift+/', focus],
    ['mod+K', focus],
  ]);
  return (
    <form
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        void navigate(withQuery('/jobs', { q: input.current!.value.trim() }));
        event.currentTarget.reset();
      }}
    >
      <TextInput
        ref={input}
        size="xs"
        variant="filled"
        aria-label="Find a job"
        placeholder="Find a job by order number, file name, error or id"
        leftSection={<Search size={14} aria-hidden />}
        rightSection={<Kbd size="xs">/</Kbd>}
      />
    </form>
  );
}
