// How each kind in `DEFINITION_REGISTRY` is validated and loaded into the catalog.
import { checkModule, checkTable } from '@yardmaster/profile';
import { DEFINITION_KINDS, type Definition, type DefinitionKind, type DefinitionKindWith } from '@yardmaster/protocol';
import { findOwnLoops } from '../agents/file-loops.ts';
import { createConnectionJsonSchema, createProfileJsonSchema } from '../authoring/json-schema.ts';
import type { Library } from '../conversion/conversion.ts';
import { type Catalog, loadProfile } from './catalog.ts';
import { parseConnection, parseProfile } from './parse-profile.ts';
import type { Problem } from './parse-yaml.ts';
import type { ProfileSpec } from './profile-schema.ts';
import { findMissingReferences } from './references.ts';

interface CheckOptions {
  /** The default name, if the source declares none. */
  name?: string;
  /** If given, it must contain every definition that the source references. */
  library?: Library;
}

interface CheckResult {
  problems: Problem[];
  profile?: ProfileSpec;
}

type YamlKind = DefinitionKindWith<{ language: 'yaml' }>;

type KindHandler<Kind extends DefinitionKind> = {
  /** Must run no user code. */
  check(source: string, options: CheckOptions): CheckResult;
  /** Returns the catalog entry, which must be plain data. Must not throw: a newer node may have saved the source. */
  load(definition: Definition): NonNullable<ReturnType<Catalog[`${Kind}s`]['get']>>;
} & (Kind extends YamlKind ? { createJsonSchema(): Record<string, unknown> } : unknown);

const getSource = ({ source }: Definition): string => source;

const HANDLERS: { [Kind in DefinitionKind]: KindHandler<Kind> } = {
  profile: {
    check(source, { name, library }) {
      const parsed = parseProfile(source, {
        name,
        validate: library && ((spec) => [...findMissingReferences(library, spec), ...findOwnLoops(spec, library)]),
      });
      return parsed.problems ? parsed : { problems: [], profile: parsed.spec };
    },
    load: ({ name, version, source, enabled }) => loadProfile(name, version, source, enabled),
    createJsonSchema: createProfileJsonSchema,
  },
  table: { check: (source) => toCheckResult(checkTable(source)), load: getSource },
  module: { check: (source) => toCheckResult(checkModule(source)), load: getSource },
  connection: {
    check: (source) => ({ problems: parseConnection(source).problems ?? [] }),
    load: getSource,
    createJsonSchema: createConnectionJsonSchema,
  },
  secret: { check: () => ({ problems: [] }), load: getSource },
};

function toCheckResult(message: string | undefined): CheckResult {
  if (message === undefined) return { problems: [] };
  return { problems: [{ line: Number(/\bline (\d+)/.exec(message)?.[1] ?? 1), column: 1, message }] };
}

/** Validates the source of a definition without running user code. */
export function checkDefinition(kind: DefinitionKind, source: string, options: CheckOptions = {}): CheckResult {
  return HANDLERS[kind].check(source, options);
}

/** Returns the JSON Schema that editors use for completion, help and validation. */
export function createJsonSchema(kind: YamlKind): Record<string, unknown> {
  return HANDLERS[kind].createJsonSchema();
}

/** Builds the next catalog from a copy of `base`, which stays unchanged. Without `base`, it starts empty. */
export class CatalogBuilder {
  readonly #entries: Record<string, Map<string, unknown>>;

  constructor(base?: Catalog) {
    this.#entries = Object.fromEntries(
      DEFINITION_KINDS.map((kind) => [`${kind}s`, new Map<string, unknown>(base?.[`${kind}s`])]),
    );
  }

  /** The `source` of a secret must be decrypted. */
  set(definition: Definition): void {
    this.#entries[`${definition.kind}s`]!.set(definition.name, HANDLERS[definition.kind].load(definition));
  }

  delete({ kind, name }: Definition): void {
    this.#entries[`${kind}s`]!.delete(name);
  }

  build(revision: number): Catalog {
    return { revision, ...this.#entries } as Catalog;
  }
}
