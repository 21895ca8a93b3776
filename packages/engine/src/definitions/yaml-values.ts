import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from 'yaml';

const MAX_DEPTH = 64;
const MAX_VALUES = 200_000;
const MAX_CHARACTERS = 4 * 1024 * 1024;

export type Path = readonly PropertyKey[];
type SourcePath = readonly (string | number)[];

/** Returns the value for a scalar that YAML did not parse as a string. */
export type ScalarReader = (path: SourcePath, value: unknown, source: string) => unknown;

/** An error at an offset in the source. */
export class YamlError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

/** A value and its offset in the source. */
export interface LocatedValue {
  value: unknown;
  offset: number;
  keyOffset?: number;
  /** The source text of a number or boolean, for options that expect a string. */
  sourceText?: string;
  members?: Map<string, LocatedValue>;
}

/** Converts the YAML AST to plain values. The limits apply after aliases are expanded. */
export function locateValues(root: unknown, readScalar?: ScalarReader): LocatedValue {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node>();
  let valueCount = 0;
  let characterCount = 0;

  function visit(node: unknown, path: SourcePath, aliased = false): LocatedValue {
    if (!isNode(node)) return { value: null, offset: 0 };
    const offset = getOffset(node);
    if (path.length > MAX_DEPTH) throw new YamlError(`nested more than ${MAX_DEPTH} levels deep`, offset);
    characterCount += String(path.at(-1)).length + (isScalar(node) ? (node.source?.length ?? 0) : 0);
    if (++valueCount > MAX_VALUES || characterCount > MAX_CHARACTERS) {
      throw new YamlError(`more than ${MAX_VALUES} values or 4 MB, counting each use of an alias`, offset);
    }
    if (isAlias(node)) {
      const target = targets.get(node) ?? anchors.get(node.source);
      if (!target) throw new YamlError(`YAML reads *${node.source} as an alias; put the value in quotes`, offset);
      targets.set(node, target);
      return visit(target, path, true);
    }
    if (node.anchor && !aliased) anchors.set(node.anchor, node);
    if (node.tag && node.tag !== 'tag:yaml.org,2002:str') {
      throw new YamlError('YAML reads a leading "!" as a tag; put the value in quotes', offset);
    }
    if (isScalar(node)) {
      const { value, source = '' } = node;
      if (typeof value === 'string') return { value, offset };
      const exact = typeof value !== 'number' || isLosslessNumber(value, source) ? value : source;
      const read = readScalar ? readScalar(path, exact, source) : exact;
      return { value: read, offset, sourceText: read === null || typeof read === 'string' ? undefined : source };
    }
    if (isSeq(node)) {
      const items = node.items.map((item, index) => visit(item, [...path, index], aliased));
      const members = new Map(items.map((item, index) => [String(index), item]));
      return { value: items.map((item) => item.value), offset, members };
    }
    const members = visitMembers(node, path, aliased);
    return { value: Object.fromEntries([...members].map(([name, { value }]) => [name, value])), offset, members };
  }

  function visitMembers(map: YAMLMap, path: SourcePath, aliased: boolean): Map<string, LocatedValue> {
    const members = new Map<string, LocatedValue>();
    const explicitKeys = new Set<string>();
    for (const pair of map.items) {
      const keyOffset = getOffset(isNode(pair.key) ? pair.key : map);
      if (!isScalar(pair.key)) throw new YamlError('a key must be text; put it in quotes', keyOffset);
      const key = pair.key.source ?? '';
      if (explicitKeys.has(key)) throw new YamlError(`the key "${key}" appears twice`, keyOffset);
      // Validation would drop this key silently.
      if (key === '__proto__') throw new YamlError('"__proto__" cannot be a key here', keyOffset);
      explicitKeys.add(key);
      const member = visit(pair.value, [...path, key], aliased);
      if (key === '<<' && isAlias(pair.value) && isMap(targets.get(pair.value))) {
        for (const [name, merged] of member.members ?? []) if (!explicitKeys.has(name)) members.set(name, merged);
      } else {
        members.set(key, { ...member, offset: member.offset || keyOffset, keyOffset });
      }
    }
    return members;
  }

  return visit(root, []);
}

function getOffset(node: Node): number {
  return node.range?.[0] ?? 0;
}

/** Whether `value` represents `source` without loss. `0100`, `0x1F`, `12E3`, `+49` and long numerals stay strings. */
function isLosslessNumber(value: number, source: string): boolean {
  return String(value) === (/^-?\d+\.\d+$/.test(source) ? source.replace(/(\.|(?<=[1-9]))0+$/, '') : source);
}

/** Returns the value at `path`, or else its closest ancestor that exists. */
export function findByPath(root: LocatedValue, path: Path): { located: LocatedValue; exact: boolean } {
  let located = root;
  for (const key of path) {
    const member = located.members?.get(String(key));
    if (!member) return { located, exact: false };
    located = member;
  }
  return { located, exact: true };
}
