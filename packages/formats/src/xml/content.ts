import { setField } from '../values/writable.ts';
import { LAYOUT, type Layout } from './layout.ts';

type Fields = Record<string, unknown>;

export const XSI_NAMESPACE = 'http://www.w3.org/2001/XMLSchema-instance';

/** Limits the names that are tracked across the records of one input. */
const MAX_TRACKED_NAMES = 100_000;

/** An element that is being read. One object serves all elements at its depth. */
interface OpenElement {
  fields: Fields | undefined;
  /** The text since its start tag or its last child. */
  text: string;
  isNil: boolean;
  /** Whether the text before its children has contained white space, or other characters. */
  hasSpace: boolean;
  hasText: boolean;
  /** The last white space before a child at this depth. Indentation repeats, so it is checked and stored once. */
  indentation: string;
  /** Whether children of one name have a child of another name between them. */
  alternates: boolean;
  /** Where its entries in `#children` and `#parents` begin. */
  childrenStart: number;
  parentsStart: number;
  lastChildren: readonly string[];
}

/** An element with children, whose white space and order count if an ancestor turns out to have mixed content. */
interface ParentElement {
  fields: Fields;
  /** Runs of text, perhaps empty, with the key of a child between each two. */
  children: readonly string[];
}

export function getLocalName(name: string): string {
  const colon = name.indexOf(':');
  return colon === -1 ? name : name.slice(colon + 1);
}

/** Builds the content of one element from the parser's events: text, or an object where it has attributes or children. */
export class ContentBuilder {
  /** The first name that lost its prefix, or a namespace other than the root's. */
  stripped: string | undefined;
  /** The keys of the elements that were `xsi:nil`. */
  nilKeys: Set<string> | undefined;

  readonly #open: OpenElement[] = [];
  /** The children of all open elements, in the form of `ParentElement.children`, up to `#childrenEnd`. */
  readonly #children: string[] = [];
  #childrenEnd = 0;
  #parents: ParentElement[] = [];
  #xsiPrefixes: Set<string> | undefined;
  /** Records repeat their names, so the one at the same position in the last record is tried first. */
  readonly #recentNames: ({ name: string; key: string } | undefined)[] = [];
  #closed = 0;
  #top = -1;
  readonly #keepsPrefixes: boolean;
  readonly #lists: ReadonlySet<string> | undefined;

  constructor(keepsPrefixes: boolean, lists: ReadonlySet<string> | undefined) {
    this.#keepsPrefixes = keepsPrefixes;
    this.#lists = lists;
  }

  get isOpen(): boolean {
    return this.#top >= 0;
  }

  /** Takes an attribute whose value is `XSI_NAMESPACE`, inside or outside a record. */
  declareXsiPrefix(attributeName: string): void {
    if (attributeName.startsWith('xmlns:')) trackName((this.#xsiPrefixes ??= new Set()), getLocalName(attributeName));
  }

  open(attributes: Record<string, string> | undefined, rootNamespace: string | undefined): void {
    let fields: Fields | undefined;
    let isNil = false;
    for (const name in attributes) {
      if (!this.#keepsPrefixes && (name === 'xmlns' || name.startsWith('xmlns:'))) {
        if (name === 'xmlns' && attributes[name] !== rootNamespace) this.stripped ??= attributes[name];
        continue;
      }
      if (name.endsWith(':nil') && this.#isXsiName(name)) {
        isNil = /^\s*(?:true|1)\s*$/i.test(attributes[name]!);
        continue;
      }
      const local = this.#getKey(name);
      fields ??= {};
      // `type` and `xsi:type` may both occur, and then the prefix is kept.
      const clashes = local !== name && (local in attributes || `@${local}` in fields);
      fields[`@${clashes ? name : local}`] = attributes[name];
    }
    const element = (this.#open[++this.#top] ??= {
      fields,
      text: '',
      isNil,
      hasSpace: false,
      hasText: false,
      indentation: '',
      alternates: false,
      childrenStart: 0,
      parentsStart: 0,
      lastChildren: [],
    });
    element.fields = isNil && !this.#hasDataAttribute(attributes!) ? undefined : fields;
    element.text = '';
    element.isNil = isNil;
    element.hasSpace = element.hasText = element.alternates = false;
    element.childrenStart = this.#childrenEnd;
    element.parentsStart = this.#parents.length;
  }

  text(text: string): void {
    if (this.#top >= 0) this.#open[this.#top]!.text += text;
  }

  /** Returns the content of the element that ends. */
  close(name: string): unknown {
    const top = this.#top--;
    const element = this.#open[top]!;
    const { fields, text } = element;
    const slot = this.#closed++ & 255;
    let recent = this.#recentNames[slot];
    if (recent?.name !== name) recent = this.#recentNames[slot] = { name, key: this.#getKey(name) };
    let content: unknown = fields ?? text;
    if (this.#childrenEnd > element.childrenStart) this.#closeParent(element);
    else if (element.isNil && text.trim() === '') {
      trackName((this.nilKeys ??= new Set()), recent.key);
      if (fields) fields['#text'] = null;
      else content = null;
    } else if (fields && text !== '') fields['#text'] = text;
    if (top > 0) this.#addChild(this.#open[top - 1]!, recent.key, content);
    else {
      this.#closed = 0;
      if (this.#parents.length > 0) this.#parents = [];
    }
    return content;
  }

  #closeParent(element: OpenElement): void {
    const childrenEnd = this.#childrenEnd;
    this.#children[childrenEnd] = takeText(element);
    const { hasSpace, hasText, alternates, childrenStart } = element;
    this.#childrenEnd = childrenStart;
    if (!hasSpace && !hasText && !alternates) return;
    const children = this.#copyChildren(element, childrenEnd + 1);
    this.#parents.push({ fields: element.fields!, children });
    if (hasText) {
      for (const parent of this.#parents.splice(element.parentsStart)) {
        const { text, order } = createLayout(parent.children);
        if (text !== '') parent.fields['#text'] = text;
        parent.fields['#order'] = order;
      }
    } else if (alternates || children[0] === '') {
      const { text, order } = createLayout(children);
      // Spaces between children on one line separate words, as in `<b>Do</b> <i>not</i>`. Other space is indentation.
      const isInline = children[0] === '' && text !== children.at(-1) && !text.includes('\n');
      const layout = isInline ? { text, order } : { text: '', order: order.filter((part) => typeof part === 'string') };
      if (isInline || alternates) Object.assign(element.fields!, { [LAYOUT]: layout });
    }
  }

  /** Elements at one depth tend to be alike, and then share one copy. */
  #copyChildren(element: OpenElement, end: number): readonly string[] {
    const { childrenStart: start, lastChildren } = element;
    let isSame = lastChildren.length === end - start;
    for (let index = start; isSame && index < end; index++)
      isSame = lastChildren[index - start] === this.#children[index];
    return isSame ? lastChildren : (element.lastChildren = this.#children.slice(start, end));
  }

  #isXsiName(name: string): boolean {
    const prefix = name.slice(0, Math.max(0, name.indexOf(':')));
    return prefix === 'xsi' || this.#xsiPrefixes?.has(prefix) === true;
  }

  /** `xsi:type` counts only with `prefixes`, where the element is to be written out again. */
  #hasDataAttribute(attributes: Record<string, string>): boolean {
    return Object.keys(attributes).some((name) =>
      this.#isXsiName(name) ? this.#keepsPrefixes && !name.endsWith(':nil') : !/^xmlns(?::|$)/.test(name),
    );
  }

  #getKey(name: string): string {
    if (this.#keepsPrefixes) return name;
    const local = getLocalName(name);
    if (local !== name) this.stripped ??= name;
    return local;
  }

  #addChild(element: OpenElement, key: string, content: unknown): void {
    const parent = (element.fields ??= {});
    const index = this.#childrenEnd;
    this.#children[index] = takeText(element);
    this.#children[index + 1] = key;
    this.#childrenEnd += 2;
    if (!Object.hasOwn(parent, key)) return setField(parent, key, this.#lists?.has(key) ? [content] : content);
    if (this.#children[index - 1] !== key) element.alternates = true;
    const earlier = parent[key];
    if (Array.isArray(earlier)) earlier.push(content);
    else setField(parent, key, [earlier, content]);
  }
}

/** Ends a run of text beside a child, and notes what it holds. */
function takeText(element: OpenElement): string {
  const { text } = element;
  if (text === '') return text;
  element.text = '';
  if (text !== element.indentation) {
    if (/[^ \t\r\n]/.test(text)) {
      element.hasText = true;
      return text;
    }
    element.indentation = text;
  }
  element.hasSpace = true;
  return element.indentation;
}

function createLayout(children: ParentElement['children']): Layout {
  const order = children.map((part, index) => (index % 2 === 0 ? part.length : part)).filter((part) => part !== 0);
  return { text: children.filter((_, index) => index % 2 === 0).join(''), order };
}

function trackName(names: Set<string>, name: string): void {
  // A copy, since `name` may be a slice that retains a whole chunk of the input.
  if (!names.has(name) && names.size < MAX_TRACKED_NAMES) names.add(structuredClone(name));
}
