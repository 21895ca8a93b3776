import { createRequire } from 'node:module';

/** Loads a library synchronously on first use, which shortens start-up and keeps readers synchronous. */
export function lazyRequire<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= createRequire(import.meta.url)(name) as Library);
}
