import { type Decimal, isDecimal } from '@yardmaster/formats';
import { type AnyNode, parse } from 'acorn';

/** The identifier by which rewritten code calls `isEqual`. */
export const EQUALITY_FUNCTION_NAME = '$yardmasterSame';

/** `===` or `==`, but compares decimals by value instead of by reference. */
export function isEqual(isStrict: boolean, left: unknown, right: unknown): boolean {
  if (isDecimal(left)) return isDecimalEqual(isStrict, left, right);
  if (isDecimal(right)) return isDecimalEqual(isStrict, right, left);
  // oxlint-disable-next-line eqeqeq -- the script's own operator
  return isStrict ? left === right : left == right;
}

function isDecimalEqual(isStrict: boolean, decimal: Decimal, other: unknown): boolean {
  if (isDecimal(other)) return decimal.eq(other);
  if (typeof other === 'bigint') return decimal.eq(String(other));
  if (typeof other === 'string') return !isStrict && decimal.toFixed() === other;
  if (typeof other !== 'number' || !Number.isFinite(other)) return false;
  if (decimal.eq(other)) return true;
  if (Number(decimal.toFixed()) !== other) return false;
  throw new TypeError(
    `${decimal.toFixed()} has more digits than the JavaScript number that it is compared with; write that as decimal('…')`,
  );
}

/** Rewrites each equality operator in the function `body` to a call of `isEqual`, preserving line numbers. */
export function rewriteEquality(body: string): string {
  const operators: number[] = [];
  const tree = parse(body, {
    ecmaVersion: 2023,
    allowReturnOutsideFunction: true,
    preserveParens: true,
    onToken: ({ type, start }) => void (type.label.startsWith('==') && operators.push(start)),
  });
  const edits: [offset: number, rank: number, skipped: number, code: string][] = [];
  function visit(value: unknown): void {
    if (typeof value !== 'object' || value === null) return;
    const node = value as AnyNode;
    if (node.type === 'BinaryExpression' && /^[=!]==?$/.test(node.operator)) {
      const { operator, start, left, end } = node;
      edits.push(
        [
          start,
          1 + body.length - end,
          0,
          ` ${operator.startsWith('!') ? '!' : ''}${EQUALITY_FUNCTION_NAME}(${operator.length === 3},`,
        ],
        [operators.find((offset) => offset >= left.end)!, 0, operator.length, ','],
        [end, -1, 0, ')'],
      );
    }
    Object.values(value).forEach(visit);
  }
  visit(tree);
  let code = '';
  let position = 0;
  for (const [offset, , skipped, inserted] of edits.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    code += body.slice(position, offset) + inserted;
    position = offset + skipped;
  }
  return code + body.slice(position);
}
