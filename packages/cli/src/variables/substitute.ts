import { findClosestMatch } from '@yardmaster/protocol';
import { LineCounter, parseDocument, Scalar, visit, type Document } from 'yaml';

export type Variables = ReadonlyMap<string, string | string[]>;

/** A second leading `$` escapes the placeholder. */
const PLACEHOLDER = /\$(\$?)\{\s*env\.(\w+)\s*\}/g;
const SOLE_PLACEHOLDER = /^\$\{\s*env\.(\w+)\s*\}$/;
/** A scalar that needs no quotes in any YAML context. Unquoted, it may parse as a number or a boolean. */
const PLAIN_SCALAR = /^(?!null$)-?[\w./][\w./@+-]*$/i;
const FAILSAFE_OPTIONS = { schema: 'failsafe', uniqueKeys: false };

export function usesVariables(source: string): boolean {
  return source.search(PLACEHOLDER) >= 0;
}

/**
 * Replaces each `${env.NAME}` in the YAML `source`, and preserves comments and layout. A value cannot change the
 * document structure. Each problem starts with `line:column`.
 */
export function substituteVariables(source: string, variables: Variables): { source: string; problems: string[] } {
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { ...FAILSAFE_OPTIONS, lineCounter });
  const problems: string[] = [];
  // Syntax errors are reported later, by validation.
  if (document.errors.length > 0) return { source, problems };

  function rewrite({ value, type, range }: Scalar<string>): string {
    const [start, end] = range!;
    const written = source.slice(start, end);
    const resolvePlaceholder = (placeholder: string, escape: string, name: string): string => {
      if (escape) return placeholder.slice(1);
      const found = variables.get(name);
      if (typeof found === 'string') return found;
      const { line, col } = lineCounter.linePos(start + Math.max(0, written.indexOf(placeholder)));
      const suggestion = findClosestMatch(name, [...variables.keys()]);
      const reason = found
        ? 'is a list, which cannot be part of a text'
        : `has no value${suggestion ? `; did you mean "${suggestion}"?` : ''}`;
      problems.push(`${line}:${col}: the variable "${name}" ${reason}`);
      return '';
    };

    if (isBlock(type)) {
      const [header, ...lines] = written.split('\n');
      const indent = /^ */.exec(lines.find((line) => line.trim()) ?? '')![0];
      const fill = (line: string) =>
        line.replace(PLACEHOLDER, (placeholder, escape: string, name: string) =>
          resolvePlaceholder(placeholder, escape, name).replace(/\r\n?|\n/g, `\n${indent}`),
        );
      return [header, ...lines.map(fill)].join('\n');
    }
    const soleValue = variables.get(SOLE_PLACEHOLDER.exec(value)?.[1] ?? '');
    if (Array.isArray(soleValue)) return `[${soleValue.map(formatScalar).join(', ')}]`;
    const text = value.replace(PLACEHOLDER, resolvePlaceholder);
    return soleValue === undefined && type !== Scalar.PLAIN ? JSON.stringify(text) : formatScalar(text);
  }

  return { source: rewriteScalars(source, document, rewrite), problems };
}

/** Escapes the placeholders in `source`, so that `substituteVariables` yields its original values. */
export function escapeVariables(source: string): string {
  const escape = (text: string): string => text.replace(PLACEHOLDER, '$$$&');
  return rewriteScalars(source, parseDocument(source, FAILSAFE_OPTIONS), (scalar) => {
    if (!isBlock(scalar.type)) return JSON.stringify(escape(scalar.value));
    const [header, ...lines] = source.slice(scalar.range![0], scalar.range![1]).split('\n');
    return [header, ...lines.map(escape)].join('\n');
  });
}

function isBlock(type: Scalar['type']): boolean {
  return type === Scalar.BLOCK_LITERAL || type === Scalar.BLOCK_FOLDED;
}

/** Rewrites the scalars that hold a placeholder. */
function rewriteScalars(source: string, document: Document, rewrite: (scalar: Scalar<string>) => string): string {
  let rewritten = '';
  let copied = 0;
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== 'string' || !usesVariables(scalar.value)) return;
      rewritten += source.slice(copied, scalar.range![0]) + rewrite(scalar as Scalar<string>);
      copied = scalar.range![1];
    },
  });
  return rewritten + source.slice(copied);
}

function formatScalar(text: string): string {
  return PLAIN_SCALAR.test(text) ? text : JSON.stringify(text);
}
