import { type Expression, type Options, parseExpressionAt, tokenizer, tokTypes } from 'acorn';
import { getErrorMessage } from '@yardmaster/protocol';
import { ProfileError } from '../library.ts';
import { truncateText } from '../values/errors.ts';

// Module mode rejects `0100` instead of reading it as octal 64. Without `preserveParens`, the end offset of `(a + b)`
// would be that of `b`.
const OPTIONS: Options = { ecmaVersion: 2023, sourceType: 'module', preserveParens: true };

const MAX_LENGTH = 8000;

const DIGITS_AND_PUNCTUATION = /^[\d\s.,:/+()-]+$|^\d\w*$/;
const PLAIN_NUMBER = /^-?\d*\.?\d+$/;
/** Dates and phone numbers that are also valid arithmetic. */
const UNQUOTED_CONSTANT = /^(?:\+\s*\d.*|\d+(?:-\d+)+|\d+\/\d+\/\d+|\d+\/\d{4}|\d\w*)$/;
const UNQUOTED_DATE = /^(?:\d{4}-\d\d?-\d\d?|\d\d?([/-])\d\d?\1\d{4})$/;

export function formatConstantHint(source: string): string {
  return `for a constant, write { $const: ${JSON.stringify(truncateText(source.trim()))} }`;
}

/** Parses `source`, which must be exactly one expression. */
export function parseExpression(source: string): Expression {
  const trimmed = source.trim();
  if (trimmed === '')
    throw new ProfileError('the expression is empty; for empty text write { $const: "" }, or else null');
  if (UNQUOTED_CONSTANT.test(trimmed) && !PLAIN_NUMBER.test(trimmed)) {
    throw new ProfileError(`${truncateText(trimmed)} would be computed as a number; ${formatConstantHint(source)}`);
  }
  try {
    const tree = parseAt(source, 0);
    const rest = source.slice(tree.end);
    if (tokenizer(rest, OPTIONS).getToken().type === tokTypes.eof) return tree;
    throw new SyntaxError(`unexpected ${JSON.stringify(truncateText(rest.trim()))}`);
  } catch (error) {
    throw new ProfileError(
      `${truncateText(trimmed)} is not an expression: ${formatSyntaxError(error)}${getSyntaxHint(trimmed)}`,
    );
  }
}

/**
 * Like `parseExpression`, but also accepts a single `${...}`, so that an option such as `when` can be written like a
 * template.
 */
export function parseOption(source: string): Expression {
  const [firstPart, ...otherParts] = source.startsWith('${') ? parseTemplate(source.trimEnd()) : [];
  return typeof firstPart === 'object' && otherParts.length === 0 ? firstPart : parseExpression(source);
}

/** Splits a template into literal text and `${...}` expressions. `$${` is a literal `${`. */
export function parseTemplate(source: string): (string | Expression)[] {
  const parts: (string | Expression)[] = [];
  const opening = /\$?\$\{/g;
  let offset = 0;
  for (let match; (match = opening.exec(source)); opening.lastIndex = offset) {
    parts.push(source.slice(offset, match.index));
    const { tree, end } =
      match[0] === '${' ? parseEmbedded(source, opening.lastIndex) : { tree: '${', end: opening.lastIndex };
    parts.push(tree);
    offset = end;
  }
  return [...parts, source.slice(offset)].filter((part) => part !== '');
}

/** Parses the expression of a `${...}` from offset `start`. `end` is the offset after its closing brace. */
function parseEmbedded(source: string, start: number): { tree: Expression; end: number } {
  try {
    const tree = parseAt(source, start);
    const closing = /^\s*\}/.exec(source.slice(tree.end));
    if (closing) return { tree, end: tree.end + closing[0].length };
    throw new SyntaxError('expected }');
  } catch (error) {
    const snippet = truncateText(source.slice(start - 2));
    throw new ProfileError(
      `${snippet} contains no valid expression: ${formatSyntaxError(error)}; for a literal \${, write $\${`,
    );
  }
}

/** Rejects `2027-10-31` inside a larger expression, where it would evaluate to 1986. */
export function assertNoUnquotedDate(source: string): void {
  if (UNQUOTED_DATE.test(source)) {
    throw new ProfileError(`${source} would be computed as a number; put a date in quotes, as in '2027-10-31'`);
  }
}

function parseAt(source: string, start: number): Expression {
  const tree = parseExpressionAt(source, start, OPTIONS);
  if (tree.end - start > MAX_LENGTH) throw new SyntaxError(`it is longer than ${MAX_LENGTH} characters`);
  return tree;
}

function formatSyntaxError(error: unknown): string {
  const message = getErrorMessage(error).replace(/ \(\d+:\d+\)$/, '');
  if (message === 'Invalid number') return 'a number cannot start with 0';
  const offset = error instanceof SyntaxError && 'pos' in error ? ` at character ${Number(error.pos) + 1}` : '';
  return message.charAt(0).toLowerCase() + message.slice(1) + offset;
}

function getSyntaxHint(source: string): string {
  if (source.includes('${') && !source.includes('`')) return '; here ${…} belongs inside backticks, or can be omitted';
  if (/\.[@#]/.test(source)) return "; write such a name in brackets, as in record['@id']";
  return DIGITS_AND_PUNCTUATION.test(source) || !/\w[.([]/.test(source) ? `; ${formatConstantHint(source)}` : '';
}
