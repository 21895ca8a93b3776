import type { ReactNode } from 'react';

/** Renders text whose only markup is code between backticks. */
export function InlineMarkdown({ children = '' }: { children?: string }): ReactNode {
  return children.split('`').map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
