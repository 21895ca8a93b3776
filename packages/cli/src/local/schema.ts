import { loadPlugins, createJsonSchema } from '@yardmaster/engine';

export async function printSchema(): Promise<void> {
  await loadPlugins();
  console.log(JSON.stringify(createJsonSchema('profile'), null, 2));
}
