import { DEFINITION_REGISTRY, type DefinitionKindSpec, type VersionedKind } from '@yardmaster/protocol';
import { encodePath } from '../../components/links.tsx';

/** A kind of definition that is edited as text. */
export interface DefinitionKindConfig {
  kind: VersionedKind;
  /** The path of its list page. */
  path: string;
  noun: string;
  plural: string;
  language: DefinitionKindSpec['language'];
}

export function createKindConfig<Kind extends VersionedKind>(kind: Kind): DefinitionKindConfig & { kind: Kind } {
  const { noun, language } = DEFINITION_REGISTRY[kind];
  return { kind, path: `/${kind}s`, noun, plural: `${noun[0]!.toUpperCase()}${noun.slice(1)}s`, language };
}

export function getDefinitionPath({ path }: DefinitionKindConfig, name: string): string {
  return path + encodePath`/${name}`;
}

/** The kind and name of a definition. */
export interface DefinitionRef {
  kind: DefinitionKindConfig['kind'];
  name: string;
}

/** The location state that a "New" dialog passes to the editor page. */
export interface InitialDraft {
  source: string;
}
