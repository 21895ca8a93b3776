// The registry of definition kinds. It is plain data, so the CLI and the GUI read it without loading the engine.
// The code that validates and loads each kind is in the engine's `definitions/kinds.ts`.

/** What a new version can change for any profile: the converted output, or a target's address and credentials. */
export type DefinitionEffect = 'output' | 'target';

/** The plural of a kind, `${kind}s`, is its API path, its GUI path, its CLI command and its key in the catalog. */
export interface DefinitionKindSpec {
  /** The name of the kind in prose. */
  noun: string;
  /** The description of its CLI command, and the definition name in that command's examples. */
  help: { description: string; exampleName: string };
  /** A YAML source may declare its `name`, may use environment variables, and has a JSON Schema for editors. */
  language: 'yaml' | 'javascript' | 'plaintext';
  /** The directory of its files in a project, or `''` for the kind of all files outside those directories. */
  directory?: string;
  /** The file extensions that `apply` reads. `export` writes the first. */
  extensions?: readonly [string, ...string[]];
  /** Every node holds every definition in memory. */
  maxSourceBytes: number;
  /** The source is stored encrypted and is write-only: it has no file and no history. */
  isSecret: boolean;
  /** Conversions read the source from the `Library`. */
  isInLibrary: boolean;
  /** The kinds that it refers to by name. A referenced definition must exist on save, and cannot be deleted. */
  references: readonly string[];
  affects: readonly DefinitionEffect[];
}

const KIB = 1024;

export const DEFINITION_REGISTRY = {
  profile: {
    noun: 'profile',
    help: { description: "list, switch and roll back the cluster's profiles", exampleName: 'orders' },
    language: 'yaml',
    directory: '',
    extensions: ['.yaml', '.yml'],
    maxSourceBytes: 512 * KIB,
    isSecret: false,
    isInLibrary: false,
    references: ['table', 'module', 'connection'],
    affects: [],
  },
  table: {
    noun: 'code table',
    help: { description: 'manage the code tables that profiles look values up in', exampleName: 'countries' },
    language: 'plaintext',
    directory: 'tables',
    extensions: ['.csv'],
    maxSourceBytes: 8192 * KIB,
    isSecret: false,
    isInLibrary: true,
    references: [],
    affects: ['output'],
  },
  module: {
    noun: 'module',
    help: { description: 'manage the JavaScript modules that profiles share', exampleName: 'tax' },
    language: 'javascript',
    directory: 'modules',
    extensions: ['.js'],
    maxSourceBytes: 1024 * KIB,
    isSecret: false,
    isInLibrary: true,
    references: [],
    affects: ['output'],
  },
  connection: {
    noun: 'connection',
    help: { description: 'manage and test named connections', exampleName: 'erp' },
    language: 'yaml',
    directory: 'connections',
    extensions: ['.yaml', '.yml'],
    maxSourceBytes: 64 * KIB,
    isSecret: false,
    isInLibrary: true,
    references: [],
    affects: ['target'],
  },
  secret: {
    noun: 'secret',
    help: {
      description: 'set the secrets that profiles and connections use; none can be read back',
      exampleName: 'erp_password',
    },
    language: 'plaintext',
    maxSourceBytes: 64 * KIB,
    isSecret: true,
    isInLibrary: true,
    references: [],
    affects: ['target'],
  },
} as const satisfies Record<string, DefinitionKindSpec>;

export type DefinitionKind = keyof typeof DEFINITION_REGISTRY;

/** The kinds whose registry entries have the values in `Filter`. */
export type DefinitionKindWith<Filter> = {
  [Kind in DefinitionKind]: (typeof DEFINITION_REGISTRY)[Kind] extends Filter ? Kind : never;
}[DefinitionKind];

export const DEFINITION_KINDS = Object.keys(DEFINITION_REGISTRY) as DefinitionKind[];

/** Returns the kinds whose registry entries have the values in `filter`, in registry order. */
export function listDefinitionKinds<const Filter extends Partial<DefinitionKindSpec>>(
  filter: Filter,
): DefinitionKindWith<Filter>[] {
  const keys = Object.keys(filter) as (keyof DefinitionKindSpec)[];
  return DEFINITION_KINDS.filter((kind): kind is DefinitionKindWith<Filter> =>
    keys.every((key) => getKindSpec(kind)[key] === filter[key]),
  );
}

export function getKindSpec(kind: DefinitionKind): DefinitionKindSpec {
  return DEFINITION_REGISTRY[kind];
}

/** A kind with a readable source, and so with files and a version history. */
export type VersionedKind = DefinitionKindWith<{ isSecret: false }>;
export type LibraryKind = DefinitionKindWith<{ isInLibrary: true }>;

/** For each library kind, the sources by name. */
export type LibrarySources = Record<`${LibraryKind}s`, ReadonlyMap<string, string>>;

/** Calls `getSources` for each library kind. Without it, the library is empty. */
export function createLibrary(getSources?: (kind: LibraryKind) => Iterable<readonly [string, string]>): LibrarySources {
  const entries = listDefinitionKinds({ isInLibrary: true }).map((kind) => [`${kind}s`, new Map(getSources?.(kind))]);
  return Object.fromEntries(entries) as LibrarySources;
}

/** Saved by an admin and distributed to every node. It is versioned, and live once the save returns. */
export interface Definition {
  kind: DefinitionKind;
  name: string;
  version: number;
  source: string;
  enabled: boolean;
}
