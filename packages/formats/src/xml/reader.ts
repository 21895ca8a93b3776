import type { SaxesParser, SaxesTagPlain } from 'saxes';
import { createLineLocation, DataError, withLocation, type SourceLocation } from '../data-error.ts';
import type { InputShape, ReadContext, Reader, RecordBatch } from '../format.ts';
import { limits, createNestingError, createRecordTooLargeError } from '../limits.ts';
import { lazyRequire } from '../lazy-require.ts';
import { countLineFeeds } from '../text/decoding.ts';
import { ContentBuilder, getLocalName, XSI_NAMESPACE } from './content.ts';
import { XmlDecoder } from './decoding.ts';
import { declareEntities } from './entities.ts';
import { NodeCounter } from './node-count.ts';
import type { XmlReadOptions } from './options.ts';
import { RecordPath } from './record-path.ts';
import { SchemaCheck } from './schema-check.ts';

const loadSaxes = lazyRequire<typeof import('saxes')>('saxes');

/** After so many characters, the text that the parser is buffering is flattened. */
const FLATTEN_INTERVAL = 1024 * 1024;

const clearerReasons: Record<string, string> = {
  'undefined entity': 'an entity is not declared; write "&" as &amp; and other characters as themselves',
  'disallowed character in entity name': 'a "&" stands alone; write it as &amp;',
  'text data outside of root node': 'text stands outside the root element; the input may not be XML',
};

export function createXmlReader(options: XmlReadOptions): (context: ReadContext) => Reader {
  const path = options.records?.split('/').map(getLocalName).reverse();
  const lists = options.lists && new Set(options.lists);
  return (context) => new XmlReader(options, path, lists, context);
}

class XmlReader implements Reader {
  readonly shape: InputShape;
  readonly #decoder: XmlDecoder;
  readonly #parser: SaxesParser = new (loadSaxes().SaxesParser)();
  readonly #content: ContentBuilder;
  readonly #schema: SchemaCheck | undefined;
  readonly #path: RecordPath | undefined;
  #depth = 0;
  /** Of the record that is being read, or of a tag outside records. */
  readonly #nodes = new NodeCounter();
  #isAfterStartTag = false;
  /** Of the tag that is being read. Looking through the parser's empty object is slow. */
  #hasAttributes = false;
  #lastClosed = '';
  #blankLines = 0;
  #written = 0;
  #sectionStart = 0;
  #recordLine = 1;
  #records: unknown[] = [];
  #lines: number[] = [];

  /** `path` runs from the record's element upwards. */
  constructor(
    options: XmlReadOptions,
    path: readonly string[] | undefined,
    lists: ReadonlySet<string> | undefined,
    context: ReadContext,
  ) {
    this.shape = { single: !path };
    this.#path = path && new RecordPath(path);
    this.#decoder = new XmlDecoder(options.encoding ?? context.charset);
    this.#content = new ContentBuilder(options.prefixes, lists);
    if (options.schema) this.#schema = new SchemaCheck(options.schema, context.filesRoot, 'line');
    const parser = this.#parser;
    const addText = (text: string): void => this.#content.text(text);
    parser.on('attribute', ({ name, value }) => {
      this.#hasAttributes = true;
      this.#nodes.add(name, false);
      if (value === XSI_NAMESPACE) this.#content.declareXsiPrefix(name);
    });
    parser.on('opentag', (tag) => this.#open(tag, options.prefixes));
    parser.on('closetag', (tag) => this.#close(tag.name));
    parser.on('text', addText);
    parser.on('cdata', addText);
    parser.on('doctype', (doctype) => declareEntities(doctype, parser.ENTITIES));
    parser.on('error', (error) => this.#throwSyntaxError(error.message.replace(/^\d+:\d+: |\.$/g, '')));
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch | AsyncIterable<RecordBatch> {
    let text = this.#decoder.push(chunk, last);
    if (this.#written === 0) {
      // Templates often leave a blank line above the declaration.
      const trimmed = text.trimStart();
      this.#blankLines += countLineFeeds(text, 0, text.length - trimmed.length);
      text = trimmed;
    }
    this.#written += text.length;
    this.#schema?.add(text);
    try {
      this.#parser.write(text);
      this.#checkSize(this.#written);
      if (this.#written % FLATTEN_INTERVAL < text.length) flattenPendingText(this.#parser);
      if (last) this.#parser.close();
    } catch (error) {
      throw withLocation(error, this.#getLocation());
    }
    if (last) this.#path?.assertNoTypo();
    const { elements } = this.shape;
    if (elements) elements.stripped ??= this.#content.stripped;
    if (elements && this.#content.nilKeys) elements.nilKeys = this.#content.nilKeys;
    const lines = this.#lines;
    const batch: RecordBatch = { records: this.#records, placeOf: (index) => createLineLocation(lines[index]!) };
    this.#records = [];
    this.#lines = [];
    return last && this.#schema ? this.#schema.yieldIfValid(batch, this.#blankLines) : batch;
  }

  #open(tag: SaxesTagPlain, keepsPrefixes: boolean): void {
    const attributes = this.#hasAttributes ? tag.attributes : undefined;
    this.#hasAttributes = false;
    if (++this.#depth > limits.nesting) throw createNestingError();
    this.#nodes.add(tag.name, this.#isAfterStartTag);
    this.#isAfterStartTag = true;
    if (!this.#content.isOpen) {
      this.#checkSize(this.#parser.position);
      this.#sectionStart = this.#parser.position;
      const name = getLocalName(tag.name);
      const written = keepsPrefixes ? tag.name : name;
      const elements = (this.shape.elements ??= {
        root: written,
        declarations: getNamespaceDeclarations(tag, keepsPrefixes),
      });
      // With `prefixes`, a record may use what an element between it and the root declares.
      if (keepsPrefixes && attributes && this.#path && !elements.record) {
        for (const [key, value] of Object.entries(getNamespaceDeclarations(tag, true)))
          elements.declarations[key] ??= value;
      }
      if (this.#path?.open(name, attributes !== undefined) === false) {
        // The parser retains the tags of all open elements.
        if (attributes) tag.attributes = {};
        this.#nodes.reset();
        this.#isAfterStartTag = false;
        return;
      }
      if (this.#path) elements.record ??= written;
      this.#recordLine = this.#parser.line + this.#blankLines;
    }
    this.#content.open(attributes, this.shape.elements!.declarations.xmlns);
  }

  #close(name: string): void {
    this.#depth--;
    this.#lastClosed = name;
    this.#isAfterStartTag = false;
    if (this.#content.isOpen) {
      const content = this.#content.close(name);
      if (this.#content.isOpen) return;
      this.#checkSize(this.#parser.position);
      this.#records.push(content);
      this.#lines.push(this.#recordLine);
    }
    this.#sectionStart = this.#parser.position;
    this.#nodes.reset();
    this.#path?.close();
  }

  /**
   * Limits the size of a record, and of the text between two tags outside records, which the parser buffers entirely.
   */
  #checkSize(position: number): void {
    if (position - this.#sectionStart <= limits.recordSize) return;
    throw createRecordTooLargeError(
      createLineLocation(this.#recordLine),
      'set read.records to the element that repeats',
    );
  }

  #throwSyntaxError(reason: string): never {
    if (reason === 'unexpected close tag') throw new DataError(`the closing tag does not match <${this.#lastClosed}>`);
    if (/^(unclosed tag|unexpected end)/.test(reason)) {
      throw new DataError(`${reason.slice(0, 100)}; the input may be cut off, or hold a "&" that is not written &amp;`);
    }
    throw new DataError(clearerReasons[reason] ?? `the XML is not well-formed: ${reason.slice(0, 100)}`);
  }

  #getLocation(): SourceLocation {
    return createLineLocation(this.#parser.line + this.#blankLines);
  }
}

/** saxes appends once for each entity and carriage return, and V8 keeps 32 bytes for each append until the text is read. */
function flattenPendingText(parser: SaxesParser): void {
  (Reflect.get(parser, 'text') as string).charCodeAt(0);
}

function getNamespaceDeclarations(tag: SaxesTagPlain, keepsPrefixes: boolean): Record<string, string> {
  return Object.fromEntries(
    Object.entries(tag.attributes).filter(([name]) => name === 'xmlns' || (keepsPrefixes && name.startsWith('xmlns:'))),
  );
}
