import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { XsdValidator } from 'libxml2-wasm';
import { DataError, quoteValue } from '../data-error.ts';
import { limits } from '../limits.ts';

type Library = typeof import('libxml2-wasm');

/** Exported by the library, but absent from its type declarations. */
interface UntypedBindings {
  addFunction: (callback: (index: number, pointer: number) => void, signature: string) => number;
}

const MAX_ERRORS = 1000;

let loading: Promise<Library> | undefined;
const compiled = new Map<string, { changedAt: number; validator: XsdValidator; dispose(): void }>();

async function loadLibrary(): Promise<Library> {
  const [library, node, bindings] = await Promise.all([
    import('libxml2-wasm'),
    import('libxml2-wasm/lib/nodejs.mjs'),
    import('libxml2-wasm/lib/libxml2.mjs'),
  ]);
  // Lets a schema import the files beside it. Documents are parsed with external entities off.
  node.xmlRegisterFsInputProviders();
  const { addFunction, error, XmlErrorStruct } = bindings as typeof bindings & UntypedBindings;
  // The library's own collector keeps every error with its XPath, which takes quadratic time among many siblings.
  error.errorCollector = addFunction((index, pointer) => {
    const details = error.storage.get(index);
    if (details.length > MAX_ERRORS) return;
    const { message, level, line, col } = XmlErrorStruct;
    details.push({ message: message(pointer), level: level(pointer), line: line(pointer), col: col(pointer) });
  }, 'vii');
  return library;
}

/** Buffers one document, and validates it against an XSD file. */
export class SchemaCheck {
  #document = '';
  readonly #schema: string;
  readonly #filesRoot: string | undefined;
  readonly #lineName: 'line' | 'output line';

  constructor(schema: string, filesRoot: string | undefined, lineName: 'line' | 'output line') {
    this.#schema = schema;
    this.#filesRoot = filesRoot;
    this.#lineName = lineName;
  }

  add(text: string): void {
    this.#document += text;
    if (this.#document.length > limits.validatedSize) {
      throw new DataError(
        `the document is larger than the ${limits.validatedSize / 1024 / 1024} MiB that a schema can check`,
      );
    }
  }

  /** Yields `result` if the document is valid. `linesAbove` were left out of the document. */
  async *yieldIfValid<Result>(result: Result, linesAbove = 0): AsyncIterable<Result> {
    const library = await (loading ??= loadLibrary());
    const {
      XML_PARSE_NO_XXE,
      XML_PARSE_NONET,
      XML_PARSE_NOENT,
      XML_PARSE_IGNORE_ENC,
      XML_PARSE_BIG_LINES,
      XML_PARSE_HUGE,
    } = library.ParseOption;
    const option =
      XML_PARSE_NO_XXE |
      XML_PARSE_NONET |
      XML_PARSE_NOENT |
      XML_PARSE_IGNORE_ENC |
      XML_PARSE_BIG_LINES |
      XML_PARSE_HUGE;
    const validator = this.#getValidator(library);
    let document;
    try {
      document = library.XmlDocument.fromString(this.#document, { option });
      validator.validate(document);
    } catch (error) {
      const [first, ...others] = error instanceof library.XmlLibError ? error.details : [];
      if (!first) throw error;
      const line = first.line + linesAbove;
      const more =
        others.length > 0 ? ` (and ${others.length < MAX_ERRORS ? '' : 'at least '}${others.length} more)` : '';
      throw new DataError(
        `not valid against ${quoteValue(this.#schema)}: ${first.message.trim().slice(0, 1000)}${more}`,
        {
          text: `${this.#lineName} ${line}`,
          line: this.#lineName === 'line' ? line : undefined,
        },
      );
    } finally {
      document?.dispose();
    }
    yield result;
  }

  #getValidator({ XmlDocument, XsdValidator }: Library): XsdValidator {
    const path = resolve(this.#filesRoot ?? '', this.#schema);
    let source: InstanceType<typeof XmlDocument> | undefined;
    try {
      const changedAt = statSync(path).mtimeMs;
      const cached = compiled.get(path);
      if (cached?.changedAt === changedAt) return cached.validator;
      cached?.dispose();
      compiled.delete(path);
      source = XmlDocument.fromBuffer(readFileSync(path), { url: path });
      const validator = XsdValidator.fromDoc(source);
      const dispose = (): void => {
        validator.dispose();
        source?.dispose();
      };
      compiled.set(path, { changedAt, validator, dispose });
      return validator;
    } catch (error) {
      source?.dispose();
      throw new DataError(`the schema ${quoteValue(this.#schema)} cannot be used: ${(error as Error).message.trim()}`);
    }
  }
}
