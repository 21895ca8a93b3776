import { DataError, quoteValue } from '../data-error.ts';
import { limits, createNestingError } from '../limits.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import { XSI_NAMESPACE } from './content.ts';
import { getLayout, isChildKey, iterateContent } from './layout.ts';
import { qualifiedName, type XmlWriteOptions } from './options.ts';
import type { XmlOutput } from './output.ts';

const specialInText = /[&<>\r]/g;
const specialInAttribute = /[&<>"\t\n\r]/g;

/** Declared prefixes. */
export type Scope = ReadonlySet<string>;

export const outermostScope: Scope = new Set(['', 'xml', 'xmlns']);

/** Where elements are written. A `null` under one of `nilKeys` becomes `xsi:nil`, and any other is left out. */
export interface Target {
  output: XmlOutput;
  nilKeys: ReadonlySet<string> | undefined;
}

interface CheckedName {
  prefix: string;
  startTag: string;
  endTag: string;
}

/** Serializes values as elements. Create one per profile, since it caches validated names. */
export class ElementWriter {
  readonly #names = new Map<string, CheckedName>();
  readonly #indentations: string[] = [];
  readonly #ranks: Map<string, Map<string, number>> | undefined;
  readonly #options: Pick<XmlWriteOptions, 'indent' | 'order'>;

  constructor(options: Pick<XmlWriteOptions, 'indent' | 'order'>) {
    this.#options = options;
    const orders = options.order && Object.entries(options.order);
    this.#ranks =
      orders && new Map(orders.map(([name, order]) => [name, new Map(order.map((child, rank) => [child, rank]))]));
  }

  /** The line break and spaces before an element at `depth`. Empty if `indent` is 0. */
  getIndentation(depth: number): string {
    const { indent } = this.#options;
    return (this.#indentations[depth] ??= indent === 0 ? '' : `\n${' '.repeat(indent * depth)}`);
  }

  /** Within text, `indented` is false, since white space there would change the text. */
  writeElement(target: Target, name: string, value: unknown, depth: number, outer: Scope, indented = true): void {
    const { output, nilKeys } = target;
    if (depth >= limits.nesting) throw createNestingError();
    const indentation = indented && depth > 0 ? this.getIndentation(depth) : '';
    if (!isPlainObject(value)) {
      if (Array.isArray(value))
        throw new DataError(`<${name}> would hold a list; give its items a field, whose name becomes their element`);
      const { startTag, endTag } = this.#validateName(name, outer);
      const text = value === null ? '' : formatScalar(value, name);
      if (text !== '') return output.addEscaped(indentation + startTag, text, endTag, name, specialInText);
      return output.add(
        `${indentation}<${name}${value === null && nilKeys?.has(name) ? getNilAttributes(outer) : ''}/>`,
      );
    }
    const scope = extendScope(value, outer);
    output.add(indentation);
    this.writeStartTag(output, name, value, scope);
    const ranks = this.#ranks?.get(name);
    const layout = getLayout(value);
    const spaced = indented && value['#text'] == null && !layout?.text;
    let isEmpty = true;
    const writeText = (text: string): void => {
      if (text === '') return;
      output.addEscaped(isEmpty ? '>' : '', text, '', name, specialInText);
      isEmpty = false;
    };
    const writeChild = (key: string, child: unknown): void => {
      if (child === null && value[key] === null && !nilKeys?.has(key)) return;
      if (isEmpty) output.add('>');
      isEmpty = false;
      this.writeElement(target, key, child, depth + 1, scope, spaced);
    };
    // `write.order` overrides the input's order of elements, but never moves them within text.
    if (layout && (layout.text !== '' || !ranks)) {
      for (const part of iterateContent(value, layout)) {
        if (typeof part === 'string') writeText(part);
        else writeChild(...part);
      }
    } else {
      const keys = Object.keys(value);
      if (ranks) keys.sort((a, b) => (ranks.get(a) ?? ranks.size) - (ranks.get(b) ?? ranks.size));
      for (const key of keys) {
        const child = value[key];
        if (key === '#text') writeText(child === null ? '' : formatScalar(child, name));
        else if (!isChildKey(key)) continue;
        else if (Array.isArray(child)) for (const item of child) writeChild(key, item);
        else writeChild(key, child);
      }
    }
    if (!isEmpty) output.add(`${spaced ? this.getIndentation(depth) : ''}</${name}>`);
    else output.add(value['#text'] === null && nilKeys?.has(name) ? `${getNilAttributes(scope)}/>` : '/>');
  }

  /** Writes the start tag without its closing bracket. */
  writeStartTag(output: XmlOutput, name: string, fields: Record<string, unknown>, scope: Scope): void {
    this.#validateName(name, scope);
    output.add(`<${name}`);
    for (const key in fields) {
      if (key[0] !== '@' || fields[key] === null) continue;
      const attribute = key.slice(1);
      this.#validateName(attribute, scope);
      output.addEscaped(` ${attribute}="`, formatScalar(fields[key], key), '"', key, specialInAttribute);
    }
  }

  #validateName(name: string, scope: Scope): CheckedName {
    let checked = this.#names.get(name);
    if (checked === undefined) {
      if (!qualifiedName.test(name))
        throw new DataError(`${quoteValue(name)} is not an XML name; map the field to one that is`);
      const prefix = name.slice(0, Math.max(0, name.indexOf(':')));
      checked = { prefix, startTag: `<${name}>`, endTag: `</${name}>` };
      if (this.#names.size < 10_000 && name.length < 200) this.#names.set(name, checked);
    }
    if (checked.prefix !== '' && !scope.has(checked.prefix)) {
      throw new DataError(`the prefix of ${quoteValue(name)} is not declared; add it to write.namespaces`);
    }
    return checked;
  }
}

export function extendScope(fields: Record<string, unknown>, outer: Scope): Scope {
  let scope: Set<string> | undefined;
  for (const key in fields) {
    if (key[0] === '@' && key.startsWith('@xmlns:') && fields[key]) (scope ??= new Set(outer)).add(key.slice(7));
  }
  return scope ?? outer;
}

function getNilAttributes(scope: Scope): string {
  return scope.has('xsi') ? ' xsi:nil="true"' : ` xmlns:xsi="${XSI_NAMESPACE}" xsi:nil="true"`;
}
