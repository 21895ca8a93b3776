import type * as Tree from 'acorn';

export type Node = Tree.AnyNode;

export function unwrapParentheses(node: Node): Node {
  return node.type === 'ParenthesizedExpression' ? unwrapParentheses(node.expression) : node;
}

/** The key of `a.b`, `a['b']` or `a[0]`; undefined for a computed key. */
export function getStaticKey({ computed, property }: Tree.MemberExpression): string | undefined {
  if (!computed) return (property as Tree.Identifier).name;
  if (property.type !== 'Literal') return undefined;
  return typeof property.value === 'string' || Number.isSafeInteger(property.value)
    ? String(property.value)
    : undefined;
}

/** The key of `{ a: 1 }` or `{ 'a': 1 }`. */
export function getPropertyName({ key }: Tree.Property | Tree.AssignmentProperty): string {
  return key.type === 'Identifier' ? key.name : String((key as Tree.Literal).value);
}

/** `['a', 'b', 'c']` for `a.b.c`; undefined unless `wrapped` is an identifier followed by static keys. */
export function getStaticPath(wrapped: Node): string[] | undefined {
  const node = unwrapParentheses(wrapped);
  if (node.type === 'Identifier') return [node.name];
  if (node.type !== 'MemberExpression') return undefined;
  const key = getStaticKey(node);
  const path = getStaticPath(node.object);
  return path && key !== undefined ? [...path, key] : undefined;
}

/** Emits an object literal key. `__proto__` must be computed, or it would set the prototype. */
export function emitKey(name: string): string {
  return name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
}
